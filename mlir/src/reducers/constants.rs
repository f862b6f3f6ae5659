//! Makes constants 0 or 1.

use reducers::{Reducer, Stage, Tactic};

use super::MlirReducer;
use crate::edit::{Action, literal};
use crate::module::Attribute;
use crate::text::Text;
use crate::{Edit, Module};

pub(super) const REDUCER: MlirReducer = Reducer {
    name: "constants",
    about: "Makes constants 0 or 1, in every element",
    stage: Stage::Types,
    tactics: &[
        Tactic::Together(|module| setting(module, 0, is_constant)),
        Tactic::Together(|module| setting(module, 1, is_constant)),
    ],
};

/// Other integers mostly stand for the cases of an enumeration.
fn is_constant(name: &str, _: &str) -> bool {
    name.contains("value")
}

/// `wanted` is given an attribute's name and value.
pub(super) fn setting(module: &Module, number: u8, wanted: fn(&str, &str) -> bool) -> Vec<Edit> {
    let mut edits = Vec::new();
    for op in module.ops() {
        for Attribute { name, value } in op.all_attributes() {
            let Some(old) = value.as_ref().filter(|it| wanted(name, it)) else { continue };
            let is_data = |it: char| it.is_ascii_digit() || "-ds".contains(it);
            let new = old.rsplit_once(" : ").filter(|_| old.starts_with(is_data));
            let new = new.and_then(|(_, ty)| literal(ty, number)).map(Text::from);
            let gains = |new: &Text| new.weight() < old.weight();
            edits.extend(
                new.filter(gains).map(|it| Edit::At(op.id, Action::SetAttribute(name.clone(), it))),
            );
        }
    }
    edits
}
