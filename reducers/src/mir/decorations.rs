//! Removes debug info, memory operands and instruction flags.

use ir::ItemKind;
use ir::mir::{Change, Edit, File, Instruction, Operand, StandIn};

use super::{MirReducer, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const DEBUG_INFO: MirReducer = Reducer {
    name: "debug-info",
    about: "Strips all debug info, from the embedded IR too",
    stage: Stage::Module,
    tactics: &[Tactic::Apart(debug_info)],
};

pub(super) const DEBUG_LOCATIONS: MirReducer = Reducer {
    name: "debug-records",
    about: "Removes single debug instructions and debug locations",
    stage: Stage::Details,
    tactics: &[Tactic::Together(|file| walk::instructions(file, debug_records))],
};

pub(super) const MEMORY_OPERANDS: MirReducer = Reducer {
    name: "memory-operands",
    about: "Removes memory operands",
    stage: Stage::Details,
    tactics: &[Tactic::Together(|file| walk::instructions(file, memory_operands))],
};

pub(super) const FLAGS: MirReducer = Reducer {
    name: "instruction-flags",
    about: "Removes flags such as nsw and frame-setup, and symbols and metadata on instructions",
    stage: Stage::Details,
    tactics: &[Tactic::Together(|file| walk::instructions(file, flags))],
};

/// They are written like operands, after the real ones.
const ATTACHMENTS: [&str; 6] = [
    "pre-instr-symbol ",
    "post-instr-symbol ",
    "heap-alloc-marker ",
    "pcsections ",
    "mmra ",
    "cfi-type ",
];

fn debug_info(file: &File) -> Vec<Edit> {
    let mut instructions = file.functions().flat_map(|it| it.instructions());
    let mut lists = file.module().into_iter().flat_map(|it| it.items_of(ItemKind::NamedMetadata));
    let has_any = lists.any(|it| it.name() == b"!llvm.dbg.cu")
        || instructions.any(|it| !debug_records(it).is_empty());
    Vec::from_iter(has_any.then_some(Edit::StripDebugInfo))
}

/// A debug instruction needs its location.
fn debug_records(instruction: &Instruction) -> Vec<Change> {
    match instruction.is_debug_info() {
        true => vec![Change::Remove(instruction.id, StandIn::Nothing)],
        false => walk::operands(instruction, Operand::is_debug_info),
    }
}

/// A generic load or store needs its one.
fn memory_operands(instruction: &Instruction) -> Option<Change> {
    (!instruction.memory.is_empty() && !instruction.is_generic())
        .then_some(Change::RemoveMemoryOperands(instruction.id))
}

fn flags(instruction: &Instruction) -> Vec<Change> {
    let mut changes = walk::operands(instruction, |it| {
        ATTACHMENTS.iter().any(|start| it.value.starts_with(start.as_bytes()))
    });
    changes
        .extend(instruction.flags.iter().map(|it| Change::RemoveFlag(instruction.id, it.clone())));
    changes
}
