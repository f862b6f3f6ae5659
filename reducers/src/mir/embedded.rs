//! Shrinks the embedded IR, and removes what ties machine code to it.

use bstr::ByteSlice;
use ir::mir::{Block, Change, Edit, File, Function, Instruction};
use ir::{Cleanup, ItemKind, Module};

use super::{MirReducer, fields, walk};
use crate::{Document, Reducer, Stage, Tactic};

pub(super) const BODIES: MirReducer = Reducer {
    name: "function-bodies",
    about: "Removes the embedded IR whole, or empties its functions",
    stage: Stage::Module,
    tactics: &[Tactic::Apart(whole), Tactic::Together(bodies)],
};

pub(super) const UNUSED: MirReducer = Reducer {
    name: "unused",
    about: "Removes from the embedded IR what nothing uses",
    stage: Stage::Module,
    tactics: &[Tactic::Apart(sweep)],
};

pub(super) const REDUCER: MirReducer = Reducer {
    name: "embedded-ir",
    about: "Runs the reducers for IR on the embedded IR",
    stage: Stage::Operands,
    tactics: &[
        Tactic::Together(|file| {
            lifted(file, &["function-bodies", "named-metadata", "module-data"])
        }),
        Tactic::Together(|file| lifted(file, &["effects", "branches"])),
        Tactic::Together(|file| lifted(file, &["instructions", "merge-blocks"])),
        Tactic::Together(|file| {
            lifted(file, &["attributes", "attachments", "linkage", "calling-conventions"])
        }),
        Tactic::Together(|file| lifted(file, &["functions", "globals", "aliases", "initializers"])),
        Tactic::Together(|file| lifted(file, &["arguments", "target-features"])),
        Tactic::Together(|file| lifted(file, &["returns"])),
    ],
};

pub(super) const INSTRUCTION_REFERENCES: MirReducer = Reducer {
    name: "ir-instruction-references",
    about: "Removes IR values and metadata from memory operands",
    stage: Stage::Details,
    tactics: &[Tactic::Together(|file| walk::instructions(file, value_references))],
};

pub(super) const BLOCK_REFERENCES: MirReducer = Reducer {
    name: "ir-block-references",
    about: "Removes IR blocks from labels",
    stage: Stage::Details,
    tactics: &[Tactic::Together(|file| walk::blocks(file, block_reference))],
};

pub(super) const FUNCTION_REFERENCES: MirReducer = Reducer {
    name: "ir-function-references",
    about: "Removes the names of allocas from stack objects",
    stage: Stage::Details,
    tactics: &[Tactic::Together(|file| {
        walk::functions(file, |it| {
            fields::keys(it, "stack", |key, value| key == b"name" && value != b"''")
        })
    })],
};

/// Without any IR, llc makes up an empty function for each machine function.
fn whole(file: &File) -> Vec<Edit> {
    let Some(module) = file.module() else { return Vec::new() };
    let needed = file.needed_symbols();
    let names_target = module.items_of(ItemKind::Setting).any(|it| needed.contains(&it.symbol));
    let is_mentioned = file.mentioned_symbols().into_iter().any(|it| module.item(it).is_some());
    Vec::from_iter((!names_target && !is_mentioned).then_some(Edit::RemoveIr))
}

fn bodies(file: &File) -> Vec<Edit> {
    let Some(module) = file.module() else { return Vec::new() };
    let can_be_emptied = |function: &&Function| {
        let Some(item) = module.item(function.symbol()) else { return false };
        let address = ir::cat!("blockaddress(", item.name());
        let operands = function.instructions().flat_map(|it| &it.operands).map(|it| &it.value);
        let mut texts = module.referrers(item.symbol).map(|it| &it.text).chain(operands);
        !item.text.trim_ascii_end().ends_with(b"{\n  unreachable\n}")
            && !texts.any(|it| it.contains_str(&address))
    };
    file.functions().filter(can_be_emptied).map(|it| Edit::EmptyIrFunction(it.id)).collect()
}

fn sweep(file: &File) -> Vec<Edit> {
    let has_orphans = file.module().is_some_and(|it| !it.orphans(Cleanup::Thorough).is_empty());
    Vec::from_iter(has_orphans.then_some(Edit::Ir(ir::Edit::Sweep)))
}

/// The edits of the named reducers for IR, except those to what machine code needs.
fn lifted(file: &File, names: &[&str]) -> Vec<Edit> {
    let Some(module) = file.module() else { return Vec::new() };
    let needed = file.needed_symbols();
    let reducers = Module::REDUCERS.iter().filter(|it| names.contains(&it.name));
    let edits = reducers.flat_map(|it| it.tactics).flat_map(|tactic| match tactic {
        Tactic::Together(propose) | Tactic::Apart(propose) => propose(module),
        _ => Vec::new(),
    });
    let is_allowed = |edit: &ir::Edit| match edit {
        ir::Edit::Declare(symbol) => file.functions().all(|it| it.symbol() != *symbol),
        ir::Edit::Remove(symbol) | ir::Edit::Replace { old: symbol, .. } => {
            !needed.contains(symbol)
        }
        _ => true,
    };
    edits.filter(is_allowed).map(Edit::Ir).collect()
}

fn value_references(instruction: &Instruction) -> Option<Change> {
    let names_ir =
        |text: &ir::Bytes| text.contains_str("%ir.") || text.find_byteset("@!`").is_some();
    instruction.memory.iter().any(names_ir).then_some(Change::ForgetIrValues(instruction.id))
}

fn block_reference(block: &Block) -> Option<Change> {
    let names_ir =
        !block.name.is_empty() || block.attributes.iter().any(|it| it.starts_with(b"%ir-block."));
    names_ir.then_some(Change::ForgetIrBlock(block.number))
}
