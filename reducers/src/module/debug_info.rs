//! Strips debug info: all of it, then by function, then record by record.

use ir::{BodyEdit, Edit, ItemKind, Module, Replacement};

use super::{IrReducer, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "debug-info",
    about: "Strips all debug info",
    stage: Stage::Module,
    tactics: &[Tactic::Apart(everything)],
};

pub(super) const RECORDS: IrReducer = Reducer {
    name: "debug-records",
    about: "Strips the debug info of single functions, and single debug records",
    stage: Stage::Code,
    tactics: &[Tactic::Together(functions), Tactic::Together(records)],
};

pub(super) fn everything(module: &Module) -> Vec<Edit> {
    let has_units =
        module.items_of(ItemKind::NamedMetadata).any(|item| item.name() == b"!llvm.dbg.cu");
    let has_subprograms = || module.globals().any(|item| item.statement().part("!dbg").is_some());
    Vec::from_iter((has_units || has_subprograms()).then_some(Edit::StripDebugInfo(None)))
}

fn functions(module: &Module) -> Vec<Edit> {
    let described = module.globals().filter(|item| item.statement().part("!dbg").is_some());
    described.map(|item| Edit::StripDebugInfo(Some(item.symbol))).collect()
}

fn records(module: &Module) -> Vec<Edit> {
    walk::instructions(module, |_, it| {
        it.is_debug_info().then_some(BodyEdit::Remove(it.id, Replacement::Zero))
    })
}
