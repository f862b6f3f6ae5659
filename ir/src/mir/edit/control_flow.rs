//! Removes edges and blocks, and repairs branches, successors and PHIs.
//!
//! No edit adds a path, so what dominated a use still does.

use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Change;
use super::editor::Editor;
use crate::cat;
use crate::mir::block::Line;
use crate::mir::graph::reached;
use crate::mir::{Block, Instruction, Operand, field, scan};

impl Editor<'_> {
    pub(super) fn change_headers(&mut self, changes: &[&Change]) {
        let positions = self.function.positions();
        for change in changes {
            let (Change::RemoveLiveIn(number, _)
            | Change::RemoveAttribute(number, _)
            | Change::RemoveProbabilities(number)
            | Change::ForgetIrBlock(number)) = change
            else {
                continue;
            };
            let Some(at) = positions.get(number) else { continue };
            let block = &mut self.function.blocks[*at];
            block.header = None;
            match change {
                Change::RemoveLiveIn(_, register) => block.live_ins.retain(|it| it != register),
                Change::RemoveAttribute(_, attribute) => {
                    block.attributes.retain(|it| it != attribute)
                }
                Change::RemoveProbabilities(_) => block.probabilities.clear(),
                _ => {
                    block.name.clear();
                    block.attributes.retain(|it| !it.starts_with(b"%ir-block."));
                }
            }
        }
        if changes.iter().any(|it| matches!(it, Change::ForgetIrBlock(_))) {
            self.function.drop_names_from("%bb.");
        }
    }

    pub(super) fn change_control_flow(&mut self, changes: &[&Change]) {
        let positions = self.function.positions();
        let (mut cut, mut merged, mut dropped) =
            (FxHashSet::default(), Vec::new(), FxHashSet::default());
        for change in changes {
            let (number, target) = match change {
                Change::Jump { block, target } => (block, Some(*target)),
                Change::End(block) => (block, None),
                Change::Merge(block) => {
                    merged.extend(positions.get(block));
                    continue;
                }
                Change::RemoveBlock(block) => {
                    dropped.insert(*block);
                    continue;
                }
                _ => continue,
            };
            if let Some(at) = positions.get(number).filter(|_| cut.insert(*number)) {
                self.remove_branches(*at);
                self.function.blocks[*at].set_successors(Vec::from_iter(target));
            }
        }
        if cut.is_empty() && merged.is_empty() && dropped.is_empty() {
            return;
        }
        self.find_unreachable(&dropped, &positions);
        self.repair_phis();
        self.merge(merged, &positions);
        self.function.blocks.retain(|block| !self.gone_blocks.contains(&block.number));
        self.remove_mentions_of_gone_blocks();
        self.add_jumps();
    }

    fn remove_branches(&mut self, at: usize) {
        let block = &self.function.blocks[at];
        let leaves = |it: &&Instruction| it.is_branch() || self.indirect_branches.contains(&it.id);
        let ids: Vec<_> = block.instructions().filter(leaves).map(|it| it.id).collect();
        ids.into_iter().for_each(|id| self.remove(id));
    }

    /// Blocks that were unreachable before stay, unless they are `dropped`.
    fn find_unreachable(&mut self, dropped: &FxHashSet<u32>, positions: &FxHashMap<u32, usize>) {
        let entry = || self.base.blocks.first().map(|block| block.number).into_iter();
        let before = reached(self.base, entry().collect(), positions);
        let numbers = || self.base.blocks.iter().map(|block| block.number);
        let strays = numbers().filter(|it| !before.contains(it) && !dropped.contains(it));
        let after = reached(&self.function, entry().chain(strays).collect(), positions);
        self.gone_blocks.extend(numbers().filter(|it| !after.contains(it)));
        for block in self.function.blocks.iter_mut().filter(|it| !after.contains(&it.number)) {
            block.successors.clear();
        }
    }

    fn repair_phis(&mut self) {
        let edges: FxHashSet<(u32, u32)> = (self.function.blocks.iter())
            .flat_map(|block| block.successors.iter().map(|to| (block.number, *to)))
            .collect();
        for block in &mut self.function.blocks {
            for line in block.lines.iter_mut().filter(|it| it.instruction.is_phi()) {
                let is_stale = |pair: &&[Operand]| {
                    pair[1].block().is_some_and(|from| !edges.contains(&(from, block.number)))
                };
                let stale: FxHashSet<_> = line
                    .instruction
                    .operands
                    .windows(2)
                    .filter(is_stale)
                    .flatten()
                    .map(|it| it.id)
                    .collect();
                if !stale.is_empty() {
                    line.edit().retain_operands(|it| !stale.contains(&it.id));
                }
            }
        }
    }

    fn merge(&mut self, merged: Vec<usize>, positions: &FxHashMap<u32, usize>) {
        let predecessors = self.function.predecessors();
        let mut hosts = FxHashMap::<u32, u32>::default();
        let host_of = |hosts: &FxHashMap<u32, u32>, number| {
            std::iter::successors(Some(number), |it| hosts.get(it).copied())
                .last()
                .unwrap_or(number)
        };
        for at in merged {
            let number = self.function.blocks[at].number;
            let Some(&[predecessor]) = predecessors.get(&number).map(Vec::as_slice) else {
                continue;
            };
            let host = host_of(&hosts, predecessor);
            let Some(&into) = positions.get(&host) else { continue };
            if at == 0 || into == at || self.function.blocks[into].successors != [number] {
                continue;
            }
            self.remove_branches(into);
            let block = std::mem::replace(
                &mut self.function.blocks[at],
                Block { number, ..Block::default() },
            );
            self.append(block, into);
            hosts.insert(number, host);
            self.gone_blocks.insert(number);
        }
        for line in self.function.lines_mut().filter(|it| it.instruction.is_phi()) {
            line.edit_operands(
                |it| it.block().is_some_and(|it| hosts.contains_key(&it)),
                |it| it.value = reference(host_of(&hosts, it.block().unwrap_or_default())),
            );
        }
    }

    fn append(&mut self, mut block: Block, into: usize) {
        let live_ins =
            block.live_ins.iter().map(|it| Operand::read(cat!(scan::cut(it, ":").0), 0, true));
        let tombstone = self.tombstone(live_ins.collect(), false);
        for phi in block.lines.iter_mut().filter(|it| it.instruction.is_phi()).map(Line::edit) {
            phi.opcode = "COPY".into();
            let kept: Vec<_> = phi.operands.iter().take(2).map(|it| it.id).collect();
            phi.retain_operands(|it| kept.contains(&it.id) || it.is_debug_info());
        }
        let host = &mut self.function.blocks[into];
        host.lines.push(tombstone);
        host.lines.append(&mut block.lines);
        host.set_successors(block.successors);
        host.probabilities = block.probabilities;
    }

    /// Jump tables and save points name blocks too.
    fn remove_mentions_of_gone_blocks(&mut self) {
        let gone = self.gone_blocks.clone();
        let is_gone = |it: &[u8]| scan::block_number(it).is_some_and(|it| gone.contains(&it));
        let tables = self.function.entries("jumpTable").filter(|it| it.references().any(is_gone));
        let tables: FxHashSet<Bytes> =
            tables.filter_map(|it| Some(cat!("%jump-table.", it.get("id")?))).collect();
        field::retain(&mut self.function.fields, &mut |it| !it.references().any(is_gone));
        self.remove_all(|it| it.references().any(|it| is_gone(it) || tables.contains(it)));
    }

    /// Adds a branch wherever a block no longer stands before the one it fell through to.
    fn add_jumps(&mut self) {
        let pads = self.base.pads();
        for at in 0..self.function.blocks.len() {
            let block = &self.function.blocks[at];
            if block.header.is_some() {
                continue;
            }
            let kept = || block.instructions().filter(|it| !self.gone.contains_key(&it.id));
            let mut others = block.successors.iter().filter(|to| {
                kept().flat_map(Instruction::targets).all(|it| it != **to) && !pads.contains(to)
            });
            let below = self.function.blocks.get(at + 1).map(|it| it.number);
            let target = if kept().any(Instruction::is_barrier) { None } else { others.next() };
            if let Some((target, mut jump)) =
                target.copied().filter(|it| Some(*it) != below).zip(self.base.jump.clone())
            {
                jump.id = self.function.new_id();
                jump.operands[0].value = reference(target);
                self.function.blocks[at].lines.push(Line::new(jump));
            }
        }
    }
}

fn reference(block: u32) -> Bytes {
    format!("%bb.{block}").into()
}
