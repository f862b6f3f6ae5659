//! The edges between blocks. A terminator's last operands go to its successors, in their order.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::module::{Block, Id, Op, Value};
use crate::operands::OPERAND_SIZES;

const CASE_SIZES: &str = "case_operand_segments";

#[derive(Clone)]
pub(crate) struct Edge {
    pub to: Id,
    pub values: Vec<Value>,
}

/// How many arguments each block of a region has.
pub(crate) type Arities = FxHashMap<Id, usize>;

pub(crate) fn arities(blocks: &[Block]) -> Arities {
    blocks.iter().map(|it| (it.id, it.arguments.len())).collect()
}

impl Op {
    /// `None` if there are too few operands, as when the terminator makes a value itself.
    pub fn edges(&self, arities: &Arities) -> Option<Vec<Edge>> {
        let (mut rest, mut edges) = (&self.operands[..], Vec::new());
        for &to in self.successors.iter().rev() {
            let values;
            (rest, values) = rest.split_at(rest.len().checked_sub(*arities.get(&to)?)?);
            edges.push(Edge { to, values: values.to_vec() });
        }
        edges.reverse();
        Some(edges)
    }

    pub fn change_edges(&mut self, arities: &Arities, change: impl FnMut(&mut Edge)) {
        let Some(mut edges) = self.edges(arities).filter(|it| !it.is_empty()) else { return };
        let count = |edges: &[Edge]| Vec::from_iter(edges.iter().map(|it| it.values.len()));
        let own = self.operands.len() - count(&edges).iter().sum::<usize>();
        edges.iter_mut().for_each(change);
        let mut counts = count(&edges);
        // A switch has one group for its default, and one for all its cases.
        if self.sizes(CASE_SIZES).is_some() {
            let cases = counts.split_off(1);
            self.set_sizes(CASE_SIZES, &cases);
            counts.push(cases.iter().sum());
        }
        if let Some(mut sizes) = self.sizes(OPERAND_SIZES) {
            sizes.iter_mut().skip(1).zip(counts).for_each(|(size, count)| *size = count);
            self.set_sizes(OPERAND_SIZES, &sizes);
        }
        self.successors = edges.iter().map(|it| it.to).collect();
        self.operands.truncate(own);
        self.operands.extend(edges.into_iter().flat_map(|it| it.values));
    }
}

impl Block {
    pub fn successors(&self) -> &[Id] {
        self.ops.last().map_or(&[], |it| &it.successors)
    }

    /// The terminator, if it leaves the region.
    pub fn exit(&mut self) -> Option<&mut Op> {
        self.ops.last_mut().filter(|it| it.successors.is_empty() && it.results.is_empty())
    }
}

pub(crate) fn reachable(blocks: &[Block]) -> FxHashSet<Id> {
    let successors: FxHashMap<_, _> = blocks.iter().map(|it| (it.id, it.successors())).collect();
    let (mut seen, mut open) =
        (FxHashSet::default(), Vec::from_iter(blocks.first().map(|it| it.id)));
    while let Some(block) = open.pop() {
        if seen.insert(block) {
            open.extend(successors.get(&block).copied().unwrap_or_default());
        }
    }
    seen
}

/// The blocks that only one edge leads to, from another block that has no other.
pub(crate) fn only_successors(blocks: &[Block]) -> FxHashSet<Id> {
    let mut edges = FxHashMap::<Id, usize>::default();
    blocks.iter().flat_map(Block::successors).for_each(|to| *edges.entry(*to).or_default() += 1);
    let only = |block: &Block| match *block.successors() {
        [to] if to != block.id && edges[&to] == 1 => Some(to),
        _ => None,
    };
    blocks.iter().filter_map(only).collect()
}
