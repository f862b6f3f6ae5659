//! Edits the control flow of one region.

use ir::Cleanup;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Action, Editor, Fill};
use crate::edges::{Edge, arities, only_successors, reachable};
use crate::module::{Block, Id, Op, take_unless};

impl Editor<'_> {
    pub(super) fn edit_blocks(&mut self, blocks: &mut Vec<Block>) {
        if blocks.len() < 2 {
            return;
        }
        let is_cut = self.redirect(blocks) && self.cleanup == Cleanup::Thorough;
        self.bypass(blocks);
        self.drop_block_arguments(blocks);
        if is_cut || self.has(blocks[0].id, &Action::DropUnreachable) {
            // What is left cannot use a value of a block that nothing leads to.
            let reachable = reachable(blocks);
            blocks.retain(|it| reachable.contains(&it.id));
        }
        self.merge(blocks);
    }

    /// True if any terminator was replaced.
    fn redirect(&mut self, blocks: &mut [Block]) -> bool {
        let (arities, mut is_changed) = (arities(blocks), false);
        let exits = blocks.iter_mut().filter_map(Block::exit);
        let exit = exits.filter(|it| it.regions.is_empty()).last().cloned();
        for block in blocks {
            let Some(old) = block.ops.pop_if(|it| !it.successors.is_empty()) else { continue };
            let edges = || old.edges(&arities).into_iter().flatten();
            let new = self.actions_at(old.id).into_iter().find_map(|action| match action {
                Action::Jump(to) => edges().find(|it| it.to == *to).map(|it| jump(&old, it)),
                Action::Exit => exit.as_ref().map(|exit| {
                    let (operands, holes) = self.new_values(exit.operands.iter().map(|it| &it.ty));
                    block.ops.extend(holes);
                    Op { id: old.id, operands, ..exit.clone() }
                }),
                _ => None,
            });
            if new.is_some() {
                is_changed = true;
                block.ops.extend(old.results.iter().map(|it| self.hole(it, Fill::Argument)));
            }
            block.ops.push(new.unwrap_or(old));
        }
        is_changed
    }

    fn bypass(&mut self, blocks: &mut Vec<Block>) {
        let (arities, mut ways) = (arities(blocks), FxHashMap::<Id, (Vec<Id>, Edge)>::default());
        let mut targets = FxHashSet::default();
        for block in blocks[1..].iter().filter(|it| self.has(it.id, &Action::Bypass)) {
            let edge = block.ops.last().and_then(|it| it.edges(&arities)?.pop());
            // Of two in a row, one waits.
            let is_free = |it: &Edge| !ways.contains_key(&it.to) && !targets.contains(&block.id);
            if let Some(edge) = edge.filter(is_free).filter(|it| it.to != block.id) {
                targets.insert(edge.to);
                ways.insert(block.id, (block.arguments.iter().map(|it| it.id).collect(), edge));
            }
        }
        blocks.retain(|it| !ways.contains_key(&it.id));
        let terminators = blocks.iter_mut().filter_map(|it| it.ops.last_mut());
        for op in terminators.filter(|op| op.successors.iter().any(|it| ways.contains_key(it))) {
            op.change_edges(&arities, |edge| {
                let Some((arguments, onward)) = ways.get(&edge.to) else { return };
                let passed = std::mem::replace(edge, onward.clone()).values;
                for value in &mut edge.values {
                    let at = arguments.iter().position(|it| *it == value.id);
                    value.id = at.and_then(|at| passed.get(at)).map_or(value.id, |it| it.id);
                }
            });
        }
    }

    fn drop_block_arguments(&mut self, blocks: &mut [Block]) {
        let keeps = blocks[1..].iter().map(|it| (it.id, self.keeps(&it.arguments)));
        let keeps: FxHashMap<_, _> = keeps.filter(|it| it.1.contains(&false)).collect();
        let arities = arities(blocks);
        for block in blocks.iter_mut().filter(|_| !keeps.is_empty()) {
            if let Some(op) = block.ops.last_mut() {
                op.change_edges(&arities, |Edge { to, values }| {
                    take_unless(values, keeps.get(to).map_or(&[], |it| it));
                });
            }
            if let Some(keep) = keeps.get(&block.id) {
                self.drop_arguments(block, keep, &[]);
            }
        }
    }

    fn merge(&mut self, blocks: &mut Vec<Block>) {
        let mergeable = only_successors(blocks);
        let places = blocks.iter().map(|it| it.id).zip(0..).skip(1);
        let mut waiting: FxHashMap<Id, usize> = places
            .filter(|(id, _)| mergeable.contains(id) && self.has(*id, &Action::Merge))
            .collect();
        let mut keep = vec![true; blocks.len()];
        // A block that waits is taken in by the first of its chain. A cycle has no first, and stays.
        let firsts =
            Vec::from_iter((0..blocks.len()).filter(|at| !waiting.contains_key(&blocks[*at].id)));
        for at in firsts {
            while let Some(next) = blocks[at].successors().first().and_then(|it| waiting.remove(it))
            {
                let Block { arguments, ops, .. } = std::mem::take(&mut blocks[next]);
                let jump = blocks[at].ops.pop();
                let mut passed = jump.iter().flat_map(|it| it.operands.iter().rev());
                for argument in arguments.iter().rev() {
                    blocks[at].ops.extend(self.replace(argument, passed.next(), Fill::Argument));
                }
                blocks[at].ops.extend(ops);
                keep[next] = false;
            }
        }
        take_unless(blocks, &keep);
    }
}

/// The plain branch that goes with the terminator `old`.
fn jump(old: &Op, Edge { to, values }: Edge) -> Op {
    let name = match old.dialect() {
        "spirv" => "spirv.Branch".into(),
        "fir" => "cf.br".into(),
        dialect => format!("{dialect}.br"),
    };
    Op { operands: values, successors: vec![to], ..Op::new(old.id, name) }
}
