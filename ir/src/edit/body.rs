//! Edits the instructions of one function, and repairs the uses of what goes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};

use super::call_lists::call_without;
use super::chains::ChainEnds;
use super::data::{BodyEdit, Cleanup, Replacement};
use super::rerouting::Rerouting;
use super::statement_text::{rewrite, spliced};
use crate::text::Splices;
use crate::{
    Function, Instruction, InstructionId, Module, Operand, Role, Space, Statement, Symbol, Type,
    parse,
};

/// Until `settle`, instructions stay where `base` has them: removals and moves are only noted.
pub(super) struct Editor<'a> {
    pub(super) module: &'a Module,
    pub(super) base: &'a Function,
    pub(super) function: Function,
    pub(super) removed: FxHashSet<InstructionId>,
    pub(super) substitutes: FxHashMap<Symbol, Replacement>,
    /// Values that become parameters, under the same name, if they are still used.
    pub(super) promoted: Vec<(Symbol, Type)>,
    pub(super) dropped_parameters: BTreeSet<usize>,
    pub(super) rerouting: Rerouting,
    pub(super) inlined: Vec<InstructionId>,
    pub(super) names: FxHashMap<Symbol, Bytes>,
    new_operands: BTreeMap<InstructionId, Vec<(usize, Bytes)>>,
    hoisted: Vec<Symbol>,
    sunk: Vec<(InstructionId, InstructionId)>,
    dropped_arguments: FxHashMap<InstructionId, BTreeSet<usize>>,
}

impl<'a> Editor<'a> {
    pub(super) fn new(module: &'a Module, base: &'a Function) -> Self {
        Editor {
            module,
            base,
            function: base.duplicate(),
            removed: FxHashSet::default(),
            substitutes: FxHashMap::default(),
            promoted: Vec::new(),
            dropped_parameters: BTreeSet::new(),
            rerouting: Rerouting::default(),
            inlined: Vec::new(),
            names: FxHashMap::default(),
            new_operands: BTreeMap::new(),
            hoisted: Vec::new(),
            sunk: Vec::new(),
            dropped_arguments: FxHashMap::default(),
        }
    }

    pub(super) fn edit(&mut self, edit: &BodyEdit) {
        match edit {
            BodyEdit::Remove(id, replacement) => self.remove(*id, replacement.clone()),
            BodyEdit::SetOperand(id, index, to) => self.set_operand(*id, *index, to),
            BodyEdit::RemoveArgument(id, index) => {
                self.dropped_arguments.entry(*id).or_default().insert(*index);
            }
            BodyEdit::Jump { block, target } => self.jump(*block, *target),
            BodyEdit::End { block, last } => self.end(*block, *last),
            BodyEdit::Bypass { block, target } => self.bypass(*block, *target),
            BodyEdit::Hoist(block) => self.hoisted.push(*block),
            BodyEdit::Merge(block) => self.rerouting.merged.push(*block),
            BodyEdit::RemoveUnreachable => self.rerouting.remove_unreachable(),
            BodyEdit::Sink { moved, before } => self.sunk.push((*moved, *before)),
            BodyEdit::Inline(id) => self.inlined.push(*id),
            BodyEdit::Rename { local, name } => drop(self.names.insert(*local, name.clone())),
        }
    }

    /// Carries out what was noted, and repairs what that breaks.
    pub(super) fn settle(&mut self, cleanup: Cleanup) {
        for (id, dropped) in std::mem::take(&mut self.dropped_arguments) {
            self.rewrite(id, |call| call_without(call, &dropped));
        }
        self.drop_removed();
        self.place_terminators();
        self.sink();
        self.hoist();
        self.inline();
        self.repair_control_flow(cleanup);
        self.substitute();
        if cleanup == Cleanup::Thorough {
            self.remove_dead_code();
        }
    }

    fn slot(&mut self, id: InstructionId) -> Option<&mut Arc<Instruction>> {
        let at = self.base.analysis().position(id)?;
        let block = self.function.blocks.get_mut(at.block)?;
        block.instructions.get_mut(at.index).filter(|instruction| instruction.id == id)
    }

    /// The instruction as edited so far.
    pub(super) fn current(&mut self, id: InstructionId) -> Option<Arc<Instruction>> {
        self.slot(id).cloned()
    }

    pub(super) fn rewrite(
        &mut self,
        id: InstructionId,
        make: impl FnOnce(&Instruction) -> Splices,
    ) {
        if let Some(slot) = self.slot(id) {
            let is_terminator = slot.opcode.is_terminator();
            let splices = make(slot);
            rewrite(slot, splices);
            self.rerouting.changed |= is_terminator;
        }
    }

    pub(super) fn rewrite_header(&mut self, make: impl FnOnce(&Statement) -> Splices) {
        let splices = make(&self.function.header);
        if !splices.is_empty() {
            self.function.set_header(&spliced(&self.function.header.text, splices));
        }
    }

    pub(super) fn new_instruction(&mut self, text: &Bytes) -> Arc<Instruction> {
        self.function.next_id += 1;
        Arc::new(parse::instruction(text, InstructionId(self.function.next_id - 1)))
    }

    pub(super) fn fresh_local(&mut self) -> Symbol {
        self.function.next_number += 1;
        Symbol::numbered(Space::Local, self.function.next_number - 1)
    }

    pub(super) fn spelling(&self, local: Symbol) -> Bytes {
        self.base.spelling(local).unwrap_or_default()
    }

    pub(super) fn remove(&mut self, id: InstructionId, replacement: Replacement) {
        let mut pending = vec![(id, replacement)];
        while let Some((id, replacement)) = pending.pop() {
            let Some(instruction) = self.base.instruction(id) else { continue };
            if instruction.opcode.is_terminator() {
                self.remove_call_that_terminates(instruction);
            } else if !self.removed.insert(id) {
                continue;
            }
            if let Some(result) = instruction.result {
                pending.extend(self.dependents(result).map(|id| (id, Replacement::Zero)));
                self.replace_uses(result, replacement);
            }
        }
    }

    /// The calls that need `value` itself, and that have not gone yet.
    pub(super) fn dependents(&self, value: Symbol) -> impl Iterator<Item = InstructionId> {
        let is_pending = |user: &InstructionId| {
            let result = self.base.instruction(*user).and_then(|user| user.result);
            !result.is_some_and(|it| self.substitutes.contains_key(&it))
        };
        self.base.analysis().pinned_uses(value).iter().copied().filter(is_pending)
    }

    pub(super) fn replace_uses(&mut self, value: Symbol, replacement: Replacement) {
        if replacement == Replacement::Argument {
            let ty = self.module.type_of(self.base, value);
            if ty.is_plain() {
                return self.promoted.push((value, ty));
            }
        }
        self.substitutes.entry(value).or_insert(replacement);
    }

    fn set_operand(&mut self, id: InstructionId, index: usize, to: &Replacement) {
        let Some(instruction) = self.current(id) else { return };
        let Some(operand) = instruction.operands.get(index) else { return };
        let text = match to {
            Replacement::Argument => {
                let ty = match operand.role {
                    Role::Callee => Type::Pointer { space: 0, pointee: None },
                    _ => operand.ty.clone(),
                };
                let parameter = self.fresh_local();
                self.promoted.push((parameter, ty));
                self.spelling(parameter)
            }
            Replacement::Zero => self.module.dialect.zero(&operand.ty),
            Replacement::Local(local) => self.spelling(*local),
            Replacement::Constant(text) => text.clone(),
        };
        self.new_operands.entry(id).or_default().push((index, text));
    }

    /// Rewrites each instruction once, however many of its operands were set.
    pub(super) fn write_operands(&mut self) {
        for (id, new) in std::mem::take(&mut self.new_operands) {
            self.rewrite(id, |instruction| {
                // A phi must give one value for all the edges from one block.
                let slot = |index: usize| {
                    let from = instruction.operands.get(index + 1);
                    from.filter(|it| it.role == Role::Incoming)
                        .and_then(Operand::local)
                        .ok_or(index)
                };
                let texts: FxHashMap<_, _> =
                    new.iter().map(|(at, text)| (slot(*at), text)).collect();
                let operands = instruction.operands.iter().enumerate();
                operands
                    .filter_map(|(at, it)| Some((it.span, (*texts.get(&slot(at))?).clone())))
                    .collect()
            });
        }
    }

    pub(super) fn drop_removed(&mut self) {
        if !self.removed.is_empty() {
            for block in &mut self.function.blocks {
                block.instructions.retain(|instruction| !self.removed.contains(&instruction.id));
            }
        }
    }

    fn sink(&mut self) {
        // Later instructions move first, so that a chain stays in order.
        let mut moves = std::mem::take(&mut self.sunk);
        moves.sort_by_key(|(moved, _)| std::cmp::Reverse(self.base.analysis().position(*moved)));
        for (moved, before) in moves {
            let find = |function: &Function, id| {
                function.positioned().find(|it| it.1.id == id).map(|it| it.0)
            };
            if let Some((from, to)) = find(&self.function, moved).zip(find(&self.function, before))
                && from.block != to.block
            {
                let instruction = self.function.blocks[from.block].instructions.remove(from.index);
                let target = &mut self.function.blocks[to.block].instructions;
                let uses_it = |user: &Arc<Instruction>| {
                    user.opcode != crate::Opcode::Phi
                        && user.locals().any(|(_, it)| Some(it) == instruction.result)
                };
                let first_use = target[..to.index].iter().position(uses_it).unwrap_or(to.index);
                target.insert(first_use, instruction);
            }
        }
    }

    fn hoist(&mut self) {
        let (analysis, blocks) = (self.base.analysis(), &mut self.function.blocks);
        for block in self.hoisted.drain(..).filter_map(|block| analysis.block(block)) {
            let &[host] = analysis.predecessors(block) else { continue };
            let [from, to] =
                [block, host].map(|it| blocks[it].instructions.len().saturating_sub(1));
            let moved: Vec<_> = blocks[block].instructions.drain(..from).collect();
            let to = to.min(blocks[host].instructions.len());
            blocks[host].instructions.splice(to..to, moved);
        }
    }

    pub(super) fn substitute(&mut self) {
        if self.substitutes.is_empty() {
            return;
        }
        let next = |value| match self.substitutes.get(&value)? {
            Replacement::Local(next) => Some(*next),
            _ => None,
        };
        let mut ends = ChainEnds::new(next);
        let mut blocks = std::mem::take(&mut self.function.blocks);
        for instruction in blocks.iter_mut().flat_map(|block| &mut block.instructions) {
            let replaced = (instruction.locals())
                .filter(|(_, local)| self.substitutes.contains_key(local))
                .map(|(it, local)| (it.span, self.substitute_text(it, local, ends.of(local))));
            let splices = replaced.collect();
            rewrite(instruction, splices);
        }
        self.function.blocks = blocks;
    }

    /// `last` is the value that the substitutes of `value` lead to. Phis can form a ring instead.
    fn substitute_text(&self, operand: &Operand, value: Symbol, last: Option<Symbol>) -> Bytes {
        match last.map(|last| (last, self.substitutes.get(&last))) {
            Some((last, None)) => return self.spelling(last),
            Some((_, Some(Replacement::Constant(text)))) => return text.clone(),
            _ => {}
        }
        let dialect = self.module.dialect;
        match (operand.role, &operand.ty) {
            (Role::Debug, _) => dialect.poison(),
            (_, Type::Unknown) => dialect.zero(&self.module.type_of(self.base, value)),
            (_, ty) => dialect.zero(ty),
        }
    }
}
