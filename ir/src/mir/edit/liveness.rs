//! Keeps physical registers live where they are read, or else marks the reads `undef`.

use bytes::Bytes;
use rustc_hash::FxHashSet;

use super::editor::Editor;
use crate::mir::physical::{Unit, is_condition_code};
use crate::mir::{Function, Instruction, Operand};

/// What is known at one point of a block.
#[derive(Default)]
struct State {
    live: FxHashSet<Unit>,
    /// Their definition was removed.
    lost: FxHashSet<Unit>,
    /// Killed or dead since the block began, so a live-in would not reach here.
    ended: FxHashSet<Unit>,
    is_after_call: bool,
}

impl Editor<'_> {
    pub(super) fn repair_physical_liveness(&mut self) {
        if !self.base.is_set("tracksRegLiveness") {
            return;
        }
        let (reserved, positions) = (reserved(self.base), self.function.positions());
        let mut pending: Vec<_> =
            (0..self.function.blocks.len()).map(|at| (at, None)).rev().collect();
        while let Some((at, lost)) = pending.pop() {
            let state = self.repair_block(at, lost, &reserved);
            for successor in self.function.blocks[at].successors.clone() {
                let Some(&next) = positions.get(&successor) else { continue };
                let is_missing = |register: &Bytes| {
                    let is_dead = |unit| !state.live.contains(unit) && !reserved.contains(unit);
                    is_condition_code(register) && self.base.units(register).iter().all(is_dead)
                };
                let block = &mut self.function.blocks[next];
                if let Some(missing) = block.live_ins.iter().position(is_missing) {
                    pending.push((next, Some(block.live_ins.remove(missing))));
                    block.header = None;
                }
            }
        }
    }

    fn repair_block(
        &mut self,
        at: usize,
        lost: Option<Bytes>,
        reserved: &FxHashSet<Unit>,
    ) -> State {
        let units = |register: &Bytes| self.base.units(register);
        let block = &mut self.function.blocks[at];
        let mut state = State {
            live: block.live_ins.iter().flat_map(units).collect(),
            lost: lost.iter().flat_map(units).collect(),
            ..State::default()
        };
        for line in &mut block.lines {
            let instruction = line.instruction.clone();
            if self.gone.contains_key(&instruction.id) {
                let defs = instruction.defs().filter(|it| it.is_physical());
                state.lost.extend(
                    defs.flat_map(|it| units(&it.value)).filter(|it| !reserved.contains(it)),
                );
                continue;
            }
            for operand in instruction.reads().filter(|it| it.is_physical()) {
                let read = units(&operand.value);
                let any_in = |set: &FxHashSet<Unit>| read.iter().any(|it| set.contains(it));
                if any_in(&state.live) || !any_in(&state.lost) {
                    continue;
                }
                // Before register allocation, only the entry block may have live-ins.
                let may_be_live_in = at == 0 || self.virtuals.is_empty();
                if may_be_live_in
                    && !is_condition_code(&operand.value)
                    && !state.is_after_call
                    && !any_in(&state.ended)
                {
                    block.live_ins.push(operand.value.clone());
                    block.header = None;
                    state.live.extend(read);
                } else {
                    line.edit_operands(|it| it.id == operand.id, Operand::set_undef);
                }
            }
            // A bundle's header only repeats what its members do.
            if !instruction.is_bundle_header() {
                state.step(&instruction, self.base);
            }
        }
        state
    }
}

impl State {
    fn step(&mut self, instruction: &Instruction, function: &Function) {
        let physical = || instruction.operands.iter().filter(|it| it.is_physical());
        for operand in physical().filter(|it| it.has("killed") || it.has("dead")) {
            for unit in function.units(&operand.value) {
                self.live.remove(&unit);
                self.ended.insert(unit);
            }
        }
        // Which registers a mask preserves is the target's secret.
        if instruction.operands.iter().any(Operand::is_register_mask) {
            self.live.clear();
            self.is_after_call = true;
        }
        for def in physical().filter(|it| it.is_def && !it.has("dead")) {
            for unit in function.units(&def.value) {
                self.live.insert(unit);
                self.lost.remove(&unit);
            }
        }
    }
}

/// A register that is read where nothing provides it, as a stack pointer is, needs no definition.
fn reserved(function: &Function) -> FxHashSet<Unit> {
    let mut reserved = FxHashSet::default();
    for block in &function.blocks {
        let mut provided: FxHashSet<Unit> =
            block.live_ins.iter().flat_map(|it| function.units(it)).collect();
        for instruction in block.instructions() {
            let reads = instruction
                .reads()
                .filter(|it| it.is_physical())
                .map(|it| function.units(&it.value));
            reserved
                .extend(reads.filter(|it| !it.iter().any(|it| provided.contains(it))).flatten());
            let defs = instruction.defs().filter(|it| it.is_physical());
            provided.extend(defs.flat_map(|it| function.units(&it.value)));
        }
    }
    reserved
}
