//! Questions about a machine function's control flow.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Block, Function, Id, Instruction};

impl Function {
    pub(super) fn positions(&self) -> FxHashMap<u32, usize> {
        self.blocks.iter().map(|block| block.number).zip(0..).collect()
    }

    /// By block number. Blocks without any are left out.
    pub fn predecessors(&self) -> FxHashMap<u32, Vec<u32>> {
        let mut predecessors = FxHashMap::<u32, Vec<u32>>::default();
        for block in &self.blocks {
            block
                .successors
                .iter()
                .for_each(|it| predecessors.entry(*it).or_default().push(block.number));
        }
        predecessors
    }

    /// The blocks that can be appended to their only predecessor.
    pub fn mergeable_blocks(&self) -> Vec<u32> {
        let (predecessors, positions) = (self.predecessors(), self.positions());
        let can_merge = |at: usize, block: &Block| {
            let [predecessor] = predecessors.get(&block.number)?[..] else { return None };
            let into = *positions.get(&predecessor)?;
            let host = &self.blocks[into];
            let stays_put = into + 1 == at || self.can_jump() || block.successors.is_empty();
            let ends_plainly = host
                .instructions()
                .all(|it| it.is_branch() || it.is_barrier() || !it.is_terminator());
            (into != at
                && host.successors.len() == 1
                && stays_put
                && ends_plainly
                && !block.is_pad())
            .then_some(block.number)
        };
        self.blocks
            .iter()
            .enumerate()
            .skip(1)
            .filter_map(|(at, block)| can_merge(at, block))
            .collect()
    }

    /// The instructions that lead to successors which no operand names, as through a jump table.
    pub fn indirect_branches(&self) -> FxHashSet<Id> {
        let pads = self.pads();
        let indirect = |(at, block): (usize, &Block)| {
            let below = self.blocks.get(at + 1).map(|it| it.number);
            let named: FxHashSet<u32> =
                block.instructions().flat_map(Instruction::targets).chain(below).collect();
            let has_others =
                block.successors.iter().any(|it| !named.contains(it) && !pads.contains(it));
            let is_indirect = |it: &&Instruction| {
                has_others || it.is_barrier() && !it.is_branch() && !block.successors.is_empty()
            };
            block.last().filter(is_indirect).map(|it| it.id)
        };
        self.blocks.iter().enumerate().filter_map(indirect).collect()
    }

    pub fn pads(&self) -> FxHashSet<u32> {
        self.blocks.iter().filter(|it| it.is_pad()).map(|it| it.number).collect()
    }

    pub fn unreachable_blocks(&self) -> Vec<u32> {
        let numbers = || self.blocks.iter().map(|block| block.number);
        let reached = reached(self, numbers().take(1).collect(), &self.positions());
        numbers().filter(|it| !reached.contains(it)).collect()
    }
}

pub(super) fn reached(
    function: &Function,
    mut pending: Vec<u32>,
    positions: &FxHashMap<u32, usize>,
) -> FxHashSet<u32> {
    let mut reached = FxHashSet::default();
    while let Some(number) = pending.pop() {
        if let Some(at) = positions.get(&number).filter(|_| reached.insert(number)) {
            pending.extend(&function.blocks[*at].successors);
        }
    }
    reached
}
