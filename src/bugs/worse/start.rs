//! A better module to reduce than the input.
//!
//! opt inlines a static function or drops it as its callers go, so the reducers cannot get it alone.

use interestingness::Tool;
use ir::{Cleanup, Edit, ItemKind, Module, Place};

use super::bug::WorseCode;
use super::pair::{Pair, WORSE, gap};
use super::parting::Cause;
use crate::trouble::Result;

/// The function alone, as the older opt hands it to the culprit or else as it is in `text`, if that
/// keeps the cause and half of the gap.
pub fn function_alone(
    bug: &WorseCode,
    text: &[u8],
    quick: &Pair,
    cause: &Cause,
) -> Result<Option<WorseCode>> {
    let has_others = Module::read(text.to_vec())?.items_of(ItemKind::Definition).nth(1).is_some();
    if !has_others || quick.compilers[WORSE].stage(Tool::Opt).is_none() {
        return Ok(None);
    }
    for text in cause.optimised_input(quick, text)?.as_deref().into_iter().chain([text]) {
        let Some(text) = exported_alone(&Module::read(text.to_vec())?, quick) else { continue };
        if let Some(alone) =
            bug.with_module(&text)?.filter(|it| gap(it.levels) * 2 >= gap(bug.levels))
            && cause.holds(quick, &text, alone.levels)?
        {
            return Ok(Some(alone));
        }
    }
    Ok(None)
}

fn exported_alone(module: &Module, pair: &Pair) -> Option<Vec<u8>> {
    let symbol = pair.symbol();
    let header = module.item(symbol)?.statement();
    let droppable =
        ["internal", "private", "linkonce", "linkonce_odr"].iter().find_map(|it| header.part(it));
    let export = droppable.map(|it| Edit::Splice {
        place: Place::Item(symbol),
        span: it.removal,
        text: "".into(),
    });
    let others = module.items_of(ItemKind::Definition).map(|it| it.symbol);
    let others =
        others.filter(|it| *it != symbol && !module.needs_definition(*it)).map(Edit::Declare);
    let edits: Vec<_> = others.chain(export).chain([Edit::Sweep]).collect();
    Some(module.apply(&edits, Cleanup::Minimal).print())
}
