//! Writes out an alias that is used once, so that other reducers reach its parts. One that is not
//! used at all goes with any edit.

use reducers::{Reducer, Stage, Tactic};
use rustc_hash::FxHashMap;

use super::{MlirReducer, respell};
use crate::edit::Spelled;
use crate::module::Op;
use crate::text::{Token, tokens};
use crate::{Edit, Module};

pub(super) const REDUCER: MlirReducer = Reducer {
    name: "aliases",
    about: "Writes out aliases of attributes and types",
    stage: Stage::Types,
    tactics: &[Tactic::Together(used_once)],
};

fn used_once(module: &Module) -> Vec<Edit> {
    let (aliases, mut uses) =
        (module.aliases.iter().flatten(), FxHashMap::<&str, usize>::default());
    let texts = module.ops().into_iter().flat_map(Op::texts);
    for text in texts.chain(aliases.clone().map(|it| &it.value)) {
        let names = tokens(text).filter(|it| it.0 == Token::Alias);
        names.for_each(|(_, at)| *uses.entry(&text[at]).or_default() += 1);
    }
    // Inside a location, another is spelled without its `loc`.
    let single =
        aliases.filter(|it| uses.get(&*it.name) == Some(&1) && !it.value.starts_with("loc("));
    single.map(|it| respell(Spelled::Alias, &it.name, &it.value)).collect()
}
