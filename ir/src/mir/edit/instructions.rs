//! Changes single instructions, and takes removed ones out of their blocks and bundles.

use rustc_hash::FxHashMap;

use super::editor::Editor;
use super::{Change, ir_references};
use crate::mir::block::Line;
use crate::mir::{Block, Id, Instruction, field};

impl Editor<'_> {
    pub(super) fn change_instructions(&mut self, changes: &[&Change]) {
        let mut by_instruction = FxHashMap::<Id, Vec<&Change>>::default();
        for change in changes {
            match change {
                Change::Remove(id, stand_in) => {
                    self.gone.entry(*id).or_insert(stand_in.clone());
                }
                Change::RemoveOperand { instruction: id, .. }
                | Change::RemoveFlag(id, _)
                | Change::RemoveRegisterFlag(id, _)
                | Change::RemoveMemoryOperands(id)
                | Change::ForgetIrValues(id) => by_instruction.entry(*id).or_default().push(change),
                _ => {}
            }
        }
        for at in 0..self.function.blocks.len() {
            for mut line in std::mem::take(&mut self.function.blocks[at].lines) {
                let Some(changes) = by_instruction.get(&line.instruction.id) else {
                    self.function.blocks[at].lines.push(line);
                    continue;
                };
                let mut defs: Vec<_> = line.instruction.defs().cloned().collect();
                changes.iter().for_each(|it| change(line.edit(), it));
                defs.retain(|def| line.instruction.defs().all(|it| it.id != def.id));
                let is_in_bundle =
                    line.instruction.is_bundled || line.instruction.is_bundle_header();
                let tombstone = (!defs.is_empty()).then(|| self.tombstone(defs, is_in_bundle));
                self.function.blocks[at].lines.extend([line].into_iter().chain(tombstone));
            }
        }
    }

    pub(super) fn strip_debug_info(&mut self) {
        self.remove_all(Instruction::is_debug_info);
        for line in self.function.lines_mut() {
            if line.instruction.operands.iter().any(|it| it.is_debug_info()) {
                line.edit().retain_operands(|it| !it.is_debug_info());
            }
        }
        field::retain(&mut self.function.fields, &mut |field| {
            field.rewrite_pairs(|key, value| {
                (!key.starts_with(b"debug-info-")).then(|| crate::cat!(value))
            });
            field.key != "entry_values" && field.key != "debugValueSubstitutions"
        });
    }

    /// The verifier wants each call frame that is set up to be destroyed.
    pub(super) fn pair_call_frames(&mut self) {
        let markers: Vec<Id> =
            self.base.instructions().filter(|it| it.is_call_frame()).map(|it| it.id).collect();
        for pair in markers.chunks(2) {
            if pair.iter().any(|id| self.gone.contains_key(id)) {
                pair.iter().for_each(|id| self.remove(*id));
            }
        }
    }

    pub(super) fn close_blocks(&mut self) {
        let count = self.function.blocks.len();
        for (at, block) in self.function.blocks.iter_mut().enumerate() {
            let last = block.last().map(|it| (it.id, it.is_terminator()));
            close(block, |it| !self.gone.contains_key(&it.id));
            let has_new_end = last.is_some_and(|(id, was_terminator)| {
                self.gone.contains_key(&id) && (was_terminator || block.successors.is_empty())
            });
            if !(has_new_end || block.lists_successors && block.header.is_none()) {
                continue;
            }
            // Without a list, LLVM would take the block to fall through.
            let is_plain = at + 1 == count || block.last().is_some_and(Instruction::is_barrier);
            let lists_successors = !(block.successors.is_empty() && is_plain);
            if block.lists_successors != lists_successors {
                (block.lists_successors, block.header) = (lists_successors, None);
            }
        }
    }
}

fn change(instruction: &mut Instruction, change: &Change) {
    match change {
        Change::RemoveOperand { operand, .. } => {
            instruction.retain_operands(|it| it.id != *operand)
        }
        Change::RemoveFlag(_, flag) => instruction.flags.retain(|it| it != flag),
        Change::RemoveRegisterFlag(_, flag) => {
            instruction.operands.iter_mut().for_each(|it| it.clear(flag))
        }
        Change::RemoveMemoryOperands(_) => instruction.memory.clear(),
        Change::ForgetIrValues(_) => {
            instruction.memory.iter_mut().for_each(|it| *it = ir_references::anonymous(it));
        }
        _ => {}
    }
}

fn close(block: &mut Block, is_kept: impl Fn(&Instruction) -> bool) {
    let lines = std::mem::take(&mut block.lines);
    for bundle in lines.chunk_by(|_, next| next.instruction.is_bundled) {
        let mut kept: Vec<Line> =
            bundle.iter().filter(|it| is_kept(&it.instruction)).cloned().collect();
        if bundle.len() > 1 && kept.len() < bundle.len() {
            // Editing a line drops its text, which may hold a brace.
            let is_dissolved = !is_kept(&bundle[0].instruction);
            for instruction in kept.iter_mut().map(Line::edit).filter(|_| is_dissolved) {
                instruction.is_bundled = false;
                for operand in &mut instruction.operands {
                    operand.flags.retain(|it| it != "internal" && it != "killed");
                }
            }
        }
        block.lines.append(&mut kept);
    }
}
