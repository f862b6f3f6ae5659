//! Sees to the virtual registers that removed instructions defined or used.

use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};

use super::StandIn;
use super::editor::Editor;
use crate::mir::block::Line;
use crate::mir::{Instruction, Operand};

impl Editor<'_> {
    pub(super) fn forward_registers(&mut self) {
        let mut new = FxHashMap::<Bytes, Bytes>::default();
        for instruction in self.function.instructions() {
            if let Some(StandIn::Register(to)) = self.gone.get(&instruction.id)
                && let Some(from) = instruction.defs().next()
            {
                // A stand-in that is replaced further down is left to the other repairs.
                let to = new.get(to).unwrap_or(to).clone();
                new.insert(from.value.clone(), to);
            }
        }
        if new.is_empty() {
            return;
        }
        let longer_lived: FxHashSet<&Bytes> = new.values().collect();
        for line in self.function.lines_mut() {
            line.edit_operands(
                |it| !it.is_def && new.contains_key(&it.value),
                |it| it.value = new[&it.value].clone(),
            );
            line.edit_operands(
                |it| longer_lived.contains(&it.value) && (it.has("killed") || it.has("dead")),
                |it| it.flags.retain(|it| it != "killed" && it != "dead"),
            );
        }
    }

    fn count_uses(&self) -> FxHashMap<Bytes, u32> {
        let mut uses = FxHashMap::default();
        for operand in self.kept().flat_map(Instruction::reads) {
            *uses.entry(operand.value.clone()).or_default() += 1;
        }
        uses
    }

    /// Removes the instructions whose results lost their last use.
    pub(super) fn remove_dead_code(&mut self) {
        let mut uses = self.count_uses();
        let mut definers = FxHashMap::<&Bytes, Vec<&Instruction>>::default();
        let plain =
            self.function.instructions().filter(|it| !it.is_bundled && !it.is_bundle_header());
        for instruction in plain {
            for def in instruction.defs().filter(|it| it.is_virtual()) {
                definers.entry(&def.value).or_default().push(instruction);
            }
        }
        let was_used = |name: &&Bytes| self.virtuals.get(*name).is_some_and(|it| it.uses > 0);
        let mut pending: Vec<&Bytes> = definers
            .keys()
            .copied()
            .filter(was_used)
            .filter(|it| !uses.contains_key(*it))
            .collect();
        while let Some(register) = pending.pop() {
            for instruction in definers.get(register).into_iter().flatten() {
                let is_used = |def: &Operand| {
                    def.is_virtual() && uses.get(&def.value).is_some_and(|it| *it > 0)
                };
                if self.gone.contains_key(&instruction.id)
                    || instruction.defs().any(is_used)
                    || instruction.has_effects()
                {
                    continue;
                }
                self.gone.insert(instruction.id, StandIn::Nothing);
                for operand in instruction.reads() {
                    let count = uses.entry(operand.value.clone()).or_default();
                    *count = count.saturating_sub(1);
                    pending.extend((*count == 0).then_some(&operand.value));
                }
            }
        }
    }

    fn is_generic(&self, register: &Bytes) -> bool {
        let known = self.virtuals.get(register).filter(|it| !it.ty.is_empty());
        known.is_some_and(|it| {
            self.base.is_generic
                || it.class == "_"
                || self.base.is_set("regBankSelected") && !self.base.is_set("selected")
        })
    }

    pub(super) fn place_placeholders(&mut self) {
        let uses = self.count_uses();
        for at in 0..self.function.blocks.len() {
            let (mut lines, mut placeholders) = (Vec::new(), Vec::new());
            for line in std::mem::take(&mut self.function.blocks[at].lines) {
                // Nothing may come between PHIs, or into a bundle.
                if !line.instruction.is_phi() && !line.instruction.is_bundled {
                    lines.append(&mut placeholders);
                }
                let stand_in = self.gone.get(&line.instruction.id).cloned();
                for def in line.instruction.defs().filter(|_| stand_in.is_some()) {
                    let is_generic = self.is_generic(&def.value);
                    let is_used = match def.is_virtual() {
                        true => uses.contains_key(&def.value),
                        false => !def.has("dead"),
                    };
                    if is_used && (is_generic || stand_in == Some(StandIn::Placeholder)) {
                        placeholders.push(self.placeholder(def, is_generic));
                    }
                }
                lines.push(line);
            }
            lines.append(&mut placeholders);
            self.function.blocks[at].lines = lines;
        }
    }

    fn placeholder(&mut self, def: &Operand, is_generic: bool) -> Line {
        let mut def = Operand { id: 0, flags: Vec::new(), ..def.clone() };
        if let Some(known) = self.virtuals.get(&def.value) {
            (def.class, def.suffix) = (known.class.clone(), known.ty.clone());
        }
        if !def.subregister.is_empty() {
            def.set_undef();
        }
        Line::new(Instruction {
            id: self.function.new_id(),
            opcode: if is_generic { "G_IMPLICIT_DEF" } else { "IMPLICIT_DEF" }.into(),
            operands: vec![def],
            results: 1,
            ..Instruction::default()
        })
    }

    /// Marks `undef` each use that some path reaches without a definition.
    pub(super) fn repair_virtual_uses(&mut self) {
        let now = self.function.virtuals();
        let lost_def = |name: &Bytes| {
            Some((now.get(name)?, self.virtuals.get(name)?))
                .filter(|(now, before)| now.defs < before.defs)
        };
        let is_undefined = |it: &Operand| lost_def(&it.value).is_some_and(|(now, _)| now.defs == 0);
        for block in &mut self.function.blocks {
            block.lines.retain(|it| {
                !(it.instruction.is_debug_info()
                    && !it.instruction.is_bundled
                    && it.instruction.operands.iter().any(is_undefined))
            });
            block
                .lines
                .iter_mut()
                .for_each(|line| line.edit_operands(is_undefined, Operand::set_undef));
        }
        // The class may have been written only on the definition.
        let mut unclassed: FxHashSet<&Bytes> = now
            .iter()
            .filter(|(name, it)| !it.has_class_in_body && lost_def(name).is_some())
            .map(|it| it.0)
            .collect();
        for line in self.function.lines_mut() {
            for at in 0..line.instruction.operands.len() {
                if let Some(name) = unclassed.take(&line.instruction.operands[at].value) {
                    line.edit().operands[at].class = self.virtuals[name].class.clone();
                }
            }
        }
        let partly_defined =
            now.iter().filter(|(name, it)| it.defs > 0 && lost_def(name).is_some());
        let partly_defined: Vec<&Bytes> = partly_defined.map(|it| it.0).collect();
        let positions = self.function.positions();
        partly_defined.into_iter().for_each(|it| self.mark_uses_before_defs(it, &positions));
    }

    fn mark_uses_before_defs(&mut self, register: &Bytes, positions: &FxHashMap<u32, usize>) {
        let (mut pending, mut seen) = (vec![0], FxHashSet::default());
        while let Some(at) = pending.pop() {
            let Some(block) = self.function.blocks.get_mut(at).filter(|_| seen.insert(at)) else {
                continue;
            };
            let is_defined =
                block.lines.iter_mut().filter(|it| !it.instruction.is_debug_info()).any(|line| {
                    line.edit_operands(|it| it.value == register && it.reads(), Operand::set_undef);
                    line.instruction.defs().any(|it| it.value == register)
                });
            if !is_defined {
                pending.extend(block.successors.iter().filter_map(|it| positions.get(it)));
            }
        }
    }
}
