//! Removes implicit operands, register masks, live-ins and the flags of register operands.

use ir::mir::{Change, Edit, File, Function, Instruction, Operand};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{MirReducer, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const USES: MirReducer = Reducer {
    name: "register-uses",
    about: "Removes implicit uses of registers",
    stage: Stage::Details,
    tactics: &[Tactic::Together(|file| walk::functions(file, |it| implicit(it, false)))],
};

pub(super) const DEFS: MirReducer = Reducer {
    name: "register-defs",
    about: "Removes implicit definitions of registers",
    stage: Stage::Details,
    tactics: &[Tactic::Together(|file| walk::functions(file, |it| implicit(it, true)))],
};

pub(super) const MASKS: MirReducer = Reducer {
    name: "register-masks",
    about: "Removes the register masks of calls, and lists of callee-saved registers",
    stage: Stage::Details,
    tactics: &[Tactic::Together(masks)],
};

pub(super) const LIVE_INS: MirReducer = Reducer {
    name: "live-ins",
    about: "Removes the live-in registers that a block does not read",
    stage: Stage::Details,
    tactics: &[Tactic::Together(|file| walk::functions(file, live_ins))],
};

pub(super) const FLAGS: MirReducer = Reducer {
    name: "register-flags",
    about: "Removes killed, dead and renamable",
    stage: Stage::Details,
    tactics: &[Tactic::Together(|file| walk::instructions(file, flags))],
};

/// LLVM insists on the implicit operands that an opcode has by definition, except on calls.
fn implicit(function: &Function, is_def: bool) -> Vec<Change> {
    let (mut instances, mut bearers) =
        (FxHashMap::<_, usize>::default(), FxHashMap::<_, usize>::default());
    let is_candidate = |it: &Operand| it.is_implicit() && it.is_def == is_def;
    for instruction in function.instructions() {
        *instances.entry(&instruction.opcode).or_default() += 1;
        let registers: FxHashSet<_> =
            instruction.operands.iter().filter(|it| is_candidate(it)).map(|it| &it.value).collect();
        registers
            .into_iter()
            .for_each(|it| *bearers.entry((&instruction.opcode, it)).or_default() += 1);
    }
    let changes = |instruction: &Instruction| {
        let explicit =
            instruction.operands.iter().filter(|it| it.is_physical() && !it.is_implicit());
        let explicit: FxHashSet<_> = explicit.flat_map(|it| function.units(&it.value)).collect();
        let is_free = instruction.is_call()
            || instruction.is_barrier()
            || instruction.is_target_independent();
        walk::operands(instruction, |operand| {
            // The register allocator adds the wider registers that explicit ones are part of.
            let is_added = || {
                operand.is_virtual()
                    || bearers[&(&instruction.opcode, &operand.value)]
                        < instances[&instruction.opcode]
                    || function.units(&operand.value).iter().any(|it| explicit.contains(it))
                        && operand.value.iter().any(u8::is_ascii_digit)
            };
            is_candidate(operand) && (is_free || is_added())
        })
    };
    function.instructions().filter(|it| has_loose_operands(it)).flat_map(changes).collect()
}

/// Ties and inline assembly count operands by position.
fn has_loose_operands(instruction: &Instruction) -> bool {
    !instruction.opcode.starts_with(b"INLINEASM")
        && !instruction.operands.iter().any(|it| it.is_tied() && it.is_implicit())
}

fn masks(file: &File) -> Vec<Edit> {
    walk::functions(file, |function| {
        let masks =
            function.instructions().flat_map(|it| walk::operands(it, Operand::is_register_mask));
        masks
            .chain(function.field("calleeSavedRegisters").map(|it| Change::RemoveField(it.id)))
            .collect()
    })
}

fn live_ins(function: &Function) -> Vec<Change> {
    let mut changes = Vec::new();
    for block in &function.blocks {
        let (mut read, mut written) = (FxHashSet::default(), FxHashSet::default());
        for instruction in block.instructions() {
            let units = |it: &Operand| {
                if it.is_physical() { function.units(&it.value) } else { Vec::new() }
            };
            read.extend(instruction.reads().flat_map(units).filter(|it| !written.contains(it)));
            written.extend(
                instruction.defs().filter(|_| instruction.opcode != "BUNDLE").flat_map(units),
            );
        }
        let unread = block
            .live_ins
            .iter()
            .filter(|it| !function.units(it).iter().any(|it| read.contains(it)));
        changes.extend(unread.map(|it| Change::RemoveLiveIn(block.number, it.clone())));
    }
    changes
}

fn flags(instruction: &Instruction) -> Vec<Change> {
    let present = ["killed", "dead", "renamable"]
        .into_iter()
        .filter(|flag| instruction.operands.iter().any(|it| it.has(flag)));
    present.map(|flag| Change::RemoveRegisterFlag(instruction.id, flag)).collect()
}
