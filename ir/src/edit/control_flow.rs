//! Changes where blocks go, then removes what is cut off and repairs phis.
//!
//! No edit here adds a path, so every value that stays still dominates its uses.

use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};

use super::body::Editor;
use super::chains::ChainEnds;
use super::data::{Cleanup, Replacement};
use super::rerouting::Rerouting;
use super::statement_text::rewrite;
use crate::text::comma_separated;
use crate::{Block, Instruction, InstructionId, Opcode, Operand, Role, Span, Symbol, Type, cat};

impl Editor<'_> {
    pub(super) fn jump(&mut self, block: Symbol, target: Symbol) {
        let Some((index, old)) = self.terminator(block) else { return };
        if old.opcode == Opcode::Invoke {
            self.rewrite(old.id, invoke_as_call);
        } else {
            self.drop_terminator(&old);
        }
        self.append(index, &cat!("  br label ", self.spelling(target), "\n"));
    }

    pub(super) fn remove_call_that_terminates(&mut self, call: &Instruction) {
        let at = self.base.analysis().position(call.id);
        if let Some((at, next)) = at.zip(call.successors().next()).filter(|_| call.opcode.is_call())
        {
            self.removed.insert(call.id);
            self.append(at.block, &cat!("  br label ", self.spelling(next), "\n"));
        }
    }

    pub(super) fn end(&mut self, block: Symbol, last: Option<InstructionId>) {
        let Some((index, old)) = self.terminator(block) else { return };
        let instructions = self.base.blocks[index].instructions.iter();
        for after in instructions.skip_while(|it| Some(it.id) != last).skip(1) {
            if after.id != old.id && after.opcode != Opcode::Phi {
                self.remove(after.id, Replacement::Zero);
            }
        }
        self.drop_terminator(&old);
        let text = match self.function.return_type() {
            // Leaving a funclet takes its own kind of return.
            _ if matches!(old.opcode, Opcode::CatchRet | Opcode::CleanupRet) => cat!("unreachable"),
            Type::Void => cat!("ret void"),
            ty => cat!("ret ", ty.text(), " ", self.module.dialect.zero(ty)),
        };
        self.append(index, &cat!("  ", text, "\n"));
    }

    pub(super) fn bypass(&mut self, block: Symbol, target: Symbol) {
        let Rerouting { bypassed, shortcuts, changed, .. } = &mut self.rerouting;
        let way: Vec<Symbol> =
            std::iter::successors(Some(target), |it| shortcuts.get(it).copied()).collect();
        let Some((&destination, passed)) = way.split_last() else { return };
        shortcuts.extend(passed.iter().map(|passed| (*passed, destination)));
        if destination != block && !bypassed.contains_key(&block) {
            bypassed.insert(block, target);
            shortcuts.insert(block, destination);
            *changed = true;
        }
    }

    /// A block's index and terminator, unless another edit has replaced that.
    fn terminator(&mut self, block: Symbol) -> Option<(usize, Arc<Instruction>)> {
        let index = self.base.analysis().block(block)?;
        let old = self.current(self.base.blocks[index].terminator()?.id)?;
        (!self.rerouting.appended.contains_key(&index)).then_some((index, old))
    }

    fn drop_terminator(&mut self, old: &Instruction) {
        self.removed.insert(old.id);
        self.substitutes.extend(old.result.map(|result| (result, Replacement::Zero)));
    }

    fn append(&mut self, block: usize, terminator: &Bytes) {
        let terminator = self.new_instruction(terminator);
        self.rerouting.appended.insert(block, terminator);
        self.rerouting.changed = true;
    }

    pub(super) fn place_terminators(&mut self) {
        for (index, terminator) in self.rerouting.appended.drain() {
            self.function.blocks[index].instructions.push(terminator);
        }
    }

    pub(super) fn repair_control_flow(&mut self, cleanup: Cleanup) {
        if self.rerouting.changed {
            self.reroute();
            self.remove_cut_off_blocks(cleanup);
            self.repair_phis();
        }
        if !self.rerouting.merged.is_empty() {
            self.merge_blocks();
        }
    }

    fn reroute(&mut self) {
        let bypassed = std::mem::take(&mut self.rerouting.bypassed);
        if bypassed.is_empty() {
            return;
        }
        let next = |block| bypassed.get(&block).copied().filter(|it| bypassed.contains_key(it));
        let mut last_bypassed = ChainEnds::new(next);
        let mut blocks = std::mem::take(&mut self.function.blocks);
        for block in &mut blocks {
            if bypassed.contains_key(&block.name) {
                let values = block.instructions.iter().filter_map(|it| it.result);
                values.for_each(|value| self.replace_uses(value, Replacement::Argument));
                continue;
            }
            let Some(terminator) = block.instructions.last_mut() else { continue };
            let mut splices = Vec::new();
            for (operand, old) in terminator.locals().filter(|it| it.0.role == Role::Successor) {
                if let Some((through, target)) =
                    last_bypassed.of(old).and_then(|it| bypassed.get_key_value(&it))
                {
                    self.rerouting.inherited.entry((block.name, *target)).or_insert(*through);
                    splices.push((operand.span, self.spelling(*target)));
                }
            }
            rewrite(terminator, splices);
        }
        blocks.retain(|block| !bypassed.contains_key(&block.name));
        self.function.blocks = blocks;
    }

    fn remove_cut_off_blocks(&mut self, cleanup: Cleanup) {
        let (blocks, analysis) = (&self.function.blocks, self.base.analysis());
        let by_name: FxHashMap<Symbol, &Block> = blocks.iter().map(|it| (it.name, it)).collect();
        let mut pending: Vec<Symbol> = blocks.first().map(|entry| entry.name).into_iter().collect();
        if cleanup == Cleanup::Minimal && !self.rerouting.removes_unreachable {
            let was_unreachable =
                |name: &Symbol| analysis.block(*name).is_some_and(|it| !analysis.is_reachable(it));
            pending.extend(blocks.iter().map(|block| block.name).filter(was_unreachable));
        }
        let mut kept = FxHashSet::default();
        while let Some(name) = pending.pop() {
            if let Some(block) = by_name.get(&name).filter(|_| kept.insert(name)) {
                pending.extend(block.successors());
            }
        }
        for block in self.function.blocks.extract_if(.., |block| !kept.contains(&block.name)) {
            let values = block.instructions.iter().filter_map(|instruction| instruction.result);
            self.substitutes.extend(values.map(|value| (value, Replacement::Zero)));
        }
    }

    fn predecessors(&self) -> FxHashMap<Symbol, Vec<Symbol>> {
        let mut predecessors = FxHashMap::<Symbol, Vec<Symbol>>::default();
        for block in &self.function.blocks {
            block.successors().for_each(|to| predecessors.entry(to).or_default().push(block.name));
        }
        predecessors
    }

    /// Gives each phi exactly one entry for each edge into its block.
    fn repair_phis(&mut self) {
        let predecessors = self.predecessors();
        let mut blocks = std::mem::take(&mut self.function.blocks);
        for block in &mut blocks {
            let edges = predecessors.get(&block.name).map_or(&[][..], Vec::as_slice);
            let name = block.name;
            block.instructions.retain_mut(|phi| {
                if phi.opcode == Opcode::Phi && edges.is_empty() {
                    self.substitutes.extend(phi.result.map(|it| (it, Replacement::Zero)));
                    return false;
                }
                if phi.opcode == Opcode::Phi
                    && let Some(entries) = self.phi_entries(phi, name, edges)
                {
                    let list = phi.list;
                    rewrite(phi, vec![(list, entries)]);
                }
                true
            });
        }
        self.function.blocks = blocks;
    }

    /// The phi's new entries, unless those it has are right.
    fn phi_entries(&self, phi: &Instruction, block: Symbol, edges: &[Symbol]) -> Option<Bytes> {
        let written = phi.incoming().enumerate();
        let written: FxHashMap<Symbol, (usize, &Operand)> =
            written.filter_map(|(at, (value, from))| Some((from.local()?, (at, value)))).collect();
        let mut have: Vec<_> = phi.incoming().filter_map(|(_, from)| from.local()).collect();
        let mut edges = edges.to_vec();
        have.sort();
        edges.sort();
        if have == edges {
            return None;
        }
        let entry = |from: &Symbol| {
            written
                .get(from)
                .or_else(|| written.get(self.rerouting.inherited.get(&(*from, block))?))
        };
        edges.sort_by_key(|from| entry(from).map(|(at, _)| *at));
        let zero = self.module.dialect.zero(&phi.main_type()?.1);
        let entries = edges.iter().map(|from| {
            let value = entry(from).map_or(&zero[..], |(_, value)| phi.at(value.span));
            cat!("[ ", value, ", ", self.spelling(*from), " ]")
        });
        Some(comma_separated(entries).into())
    }

    fn merge_blocks(&mut self) {
        let predecessors = self.predecessors();
        let blocks = &mut self.function.blocks;
        let index: FxHashMap<Symbol, usize> = blocks.iter().map(|it| it.name).zip(0..).collect();
        let mut hosts = FxHashMap::<Symbol, Symbol>::default();
        for name in std::mem::take(&mut self.rerouting.merged) {
            let Some(&[mut host]) = predecessors.get(&name).map(Vec::as_slice) else { continue };
            while let Some(outer) = hosts.get(&host) {
                host = *outer;
            }
            let Some((&from, &into)) = index.get(&name).zip(index.get(&host)) else { continue };
            let is_jump = |it: &Instruction| it.opcode == Opcode::Br && it.successors().eq([name]);
            if from == into || !blocks[into].terminator().is_some_and(is_jump) {
                continue;
            }
            blocks[into].instructions.pop();
            for instruction in std::mem::take(&mut blocks[from].instructions) {
                match instruction.result.zip(instruction.operands.first()) {
                    Some((result, value)) if instruction.opcode == Opcode::Phi => {
                        self.substitutes
                            .entry(result)
                            .or_insert(Replacement::of(&instruction, value));
                    }
                    _ => blocks[into].instructions.push(instruction),
                }
            }
            hosts.insert(name, host);
            self.substitutes.insert(name, Replacement::Local(host));
        }
        blocks.retain(|block| !hosts.contains_key(&block.name));
    }
}

fn invoke_as_call(invoke: &Instruction) -> Vec<(Span, Bytes)> {
    let targets: Vec<&Operand> = invoke.operands_in(Role::Successor).collect();
    let [normal, unwind] = targets[..] else { return Vec::new() };
    let before = invoke.at(Span::new(0, normal.whole.start)).trim_ascii_end();
    let call_end = before.strip_suffix(b"to").unwrap_or(before).trim_ascii_end().len() as u32;
    let mut splices =
        vec![(invoke.keyword, cat!("call")), (Span::new(call_end, unwind.span.end), Bytes::new())];
    // Its branch weights count two successors.
    splices.extend(invoke.part("!prof").map(|weights| (weights.removal, Bytes::new())));
    splices
}
