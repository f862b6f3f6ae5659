//! The values that go into an operation's regions and come out of them.
//!
//! Dialects agree that these stand last among the operands, the entry block's arguments and the
//! terminator's operands, so lists are matched from their ends.

use super::{Editor, Fill};
use crate::module::{Block, Op, Value, ends_with_types, take_unless};
use crate::operands::at_end;
use crate::scan::list;

impl Editor<'_> {
    /// Gives the holes that the results leave.
    pub(super) fn drop_carried(&mut self, op: &mut Op) -> Vec<Op> {
        let (keep, is_while) = (self.keeps(&op.results), op.is_while());
        let arguments = op.entry().map_or(&[][..], |it| &it.arguments);
        let mut keep_inputs = self.keeps(arguments);
        let mut keep_exits = vec![&keep[..]; op.regions.len()];
        if !is_while && op.is_loop() {
            let carried = at_end(arguments.len(), &keep);
            keep_inputs.iter_mut().zip(carried).for_each(|(it, is_kept)| *it &= is_kept);
        }
        if !keep.contains(&false) && !keep_inputs.contains(&false) {
            return Vec::new();
        }
        if is_while {
            keep_exits[1] = &keep_inputs;
            self.drop_arguments(&mut op.regions[1][0], &keep, &[]);
        }
        for (blocks, keep) in op.regions.iter_mut().zip(keep_exits) {
            for exit in blocks.iter_mut().filter_map(Block::exit) {
                exit.keep_operands(&at_end(exit.operands.len(), keep));
            }
        }
        if keep_inputs.contains(&false) {
            let is_passed = op.passed_operands();
            self.drop_arguments(&mut op.regions[0][0], &keep_inputs, &op.operands);
            op.drop_passed(&keep_inputs[keep_inputs.len() - is_passed..]);
        }
        op.keep_results(&keep).iter().map(|it| self.hole(it, Fill::Argument)).collect()
    }

    /// Those that go are replaced by what is `passed` for them.
    pub(super) fn drop_arguments(&mut self, block: &mut Block, keep: &[bool], passed: &[Value]) {
        let mut passed = passed.iter().rev();
        let dropped = block.arguments.iter().zip(keep).rev().map(|it| (it, passed.next()));
        let dropped = dropped.filter(|((_, is_kept), _)| !**is_kept);
        let holes = dropped.filter_map(|((old, _), new)| self.replace(old, new, Fill::Earlier));
        let holes = Vec::from_iter(holes);
        take_unless(&mut block.arguments, keep);
        block.ops.splice(..0, holes);
    }

    pub(super) fn hoist(&mut self, mut op: Op, region: usize, ops: &mut Vec<Op>) {
        let mut block = op.regions.swap_remove(region).into_iter().next().unwrap_or_default();
        let has_terminator = block.terminator(&op.name).is_some();
        let yielded =
            block.ops.pop_if(|_| has_terminator).map(|it| it.operands).unwrap_or_default();
        let (mut passed, mut yielded) = (op.operands.iter().rev(), yielded.iter().rev());
        for argument in block.arguments.iter().rev() {
            ops.extend(self.replace(argument, passed.next(), Fill::Argument));
        }
        ops.append(&mut block.ops);
        for result in op.results.iter().rev() {
            ops.extend(self.replace(result, yielded.next(), Fill::Argument));
        }
    }
}

impl Op {
    /// The first region passes the results to the second, which passes new inputs back.
    fn is_while(&self) -> bool {
        let [before, after] = &self.regions[..] else { return false };
        before.first().zip(after.first()).is_some_and(|(before, after)| {
            before.arguments.len() + after.arguments.len() > 0
                && after.arguments.len() == self.results.len()
                && ends_with_types(&after.arguments, &self.results)
                && ends_with_types(&self.operands, &before.arguments)
        })
    }

    /// Each result has an operand that it starts from, and an argument.
    pub(crate) fn is_loop(&self) -> bool {
        ends_with_types(&self.operands, &self.results)
            && self.entry().is_some_and(|it| it.arguments.len() >= self.results.len())
    }

    /// How many of the entry block's last arguments stand for operands.
    pub(crate) fn passed_operands(&self) -> usize {
        let arguments = self.entry().map_or(&[][..], |it| &it.arguments);
        // An operation on elements has an argument for each operand, of another type.
        if arguments.len() == self.operands.len() {
            return arguments.len();
        }
        let pairs = arguments.iter().rev().zip(self.operands.iter().rev());
        pairs.take_while(|(a, b)| a.ty == b.ty).count()
    }

    /// An array with an item for each operand, such as `indexing_maps`, follows.
    fn drop_passed(&mut self, keep: &[bool]) {
        let keep = at_end(self.operands.len(), keep);
        let is_parallel = |name: &str, value: &str| {
            name != "iterator_types"
                && list(value, "[", "]").is_some_and(|it| it.len() == keep.len())
        };
        let arrays = self
            .all_attributes()
            .filter(|it| it.value.as_ref().is_some_and(|value| is_parallel(&it.name, value)));
        for name in Vec::from_iter(arrays.map(|it| it.name.clone())) {
            self.change_array(&name, &keep, 0);
        }
        self.keep_operands(&keep);
    }
}
