//! Makes shaped types small and plain. Equal sizes change together, since operations compare them.

use std::collections::BTreeSet;

use reducers::{Reducer, Stage, Tactic};

use super::{MlirReducer, respell};
use crate::edit::Spelled;
use crate::scan::{group_end, items};
use crate::text::{dimensions, tokens};
use crate::{Edit, Module};

pub(super) const REDUCER: MlirReducer = Reducer {
    name: "shapes",
    about: "Makes dimensions 1 or 2, and drops layouts, encodings and memory spaces",
    stage: Stage::Types,
    tactics: &[
        Tactic::Together(plain_types),
        Tactic::Together(|module| sizes(module, Spelled::Dimension, 1)),
        Tactic::Together(|module| sizes(module, Spelled::Integer, 1)),
        Tactic::Together(|module| sizes(module, Spelled::Integer, 2)),
    ],
};

fn sizes(module: &Module, of: Spelled, new: u64) -> Vec<Edit> {
    let texts = module.texts().into_iter();
    let sizes =
        texts.flat_map(|text| dimensions(text).into_iter().filter_map(|at| text[at].parse().ok()));
    let larger: BTreeSet<u64> = sizes.filter(|it| *it > new).collect();
    larger.into_iter().map(|old| respell(of, &old.to_string(), &new.to_string())).collect()
}

fn plain_types(module: &Module) -> Vec<Edit> {
    let mut found = BTreeSet::new();
    for text in module.texts() {
        for (_, name) in
            tokens(text).filter(|(_, at)| matches!(&text[at.clone()], "tensor" | "memref"))
        {
            let is_open = text[name.end..].starts_with('<') && !text[name.end..].starts_with("<=");
            let Some(end) = is_open.then(|| group_end(text.as_bytes(), name.end)).flatten() else {
                continue;
            };
            if let [shape, _, ..] = &items(text, name.end + 1..end - 1)[..] {
                found
                    .insert((&text[name.start..end], format!("{}>", &text[name.start..shape.end])));
            }
        }
    }
    found.iter().map(|(old, new)| respell(Spelled::Type, old, new)).collect()
}
