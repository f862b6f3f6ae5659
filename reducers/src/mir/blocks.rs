//! Removes edges and blocks.

use ir::mir::{Block, Change, Edit, File, Instruction};

use super::{MirReducer, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const BRANCHES: MirReducer = Reducer {
    name: "branches",
    about: "Leaves a block one successor or none, and removes the blocks that this cuts off",
    stage: Stage::Code,
    tactics: &[
        Tactic::Together(ends),
        Tactic::Together(|file| jumps(file, |successors| &successors[..1])),
        Tactic::Together(|file| jumps(file, |successors| &successors[1..])),
    ],
};

pub(super) const UNREACHABLE: MirReducer = Reducer {
    name: "unreachable-blocks",
    about: "Removes blocks that nothing reaches",
    stage: Stage::Code,
    tactics: &[Tactic::Together(|file| {
        walk::functions(file, |it| {
            it.unreachable_blocks().into_iter().map(Change::RemoveBlock).collect()
        })
    })],
};

pub(super) const MERGE: MirReducer = Reducer {
    name: "merge-blocks",
    about: "Appends a block to its only predecessor",
    stage: Stage::Code,
    tactics: &[Tactic::Together(|file| {
        walk::functions(file, |it| it.mergeable_blocks().into_iter().map(Change::Merge).collect())
    })],
};

pub(super) const ATTRIBUTES: MirReducer = Reducer {
    name: "block-attributes",
    about: "Removes branch probabilities, and alignment and other attributes of blocks",
    stage: Stage::Details,
    tactics: &[Tactic::Together(|file| walk::blocks(file, attributes))],
};

fn ends(file: &File) -> Vec<Edit> {
    walk::blocks(file, |block| (!block.successors.is_empty()).then_some(Change::End(block.number)))
}

fn jumps(file: &File, choose: fn(&[u32]) -> &[u32]) -> Vec<Edit> {
    walk::functions(file, |function| {
        let pads = function.pads();
        let mut changes = Vec::new();
        for (at, block) in
            function.blocks.iter().enumerate().filter(|it| !it.1.successors.is_empty())
        {
            let below = function.blocks.get(at + 1).map(|it| it.number);
            let has_choice = block.successors.len() > 1;
            let is_worthwhile = |target: &&u32| match Some(**target) == below {
                true => has_choice || block.instructions().any(Instruction::is_branch),
                false => has_choice && function.can_jump(),
            };
            let targets = choose(&block.successors)
                .iter()
                .filter(|it| !pads.contains(it))
                .filter(is_worthwhile);
            changes.extend(
                targets.map(|target| Change::Jump { block: block.number, target: *target }),
            );
        }
        changes
    })
}

fn attributes(block: &Block) -> Vec<Change> {
    // The others say how the block is reached, or in what state.
    let optional = [
        "align ",
        "bbsections",
        "bb_id",
        "address-taken",
        "machine-block-address-taken",
        "ir-block-address-taken",
    ];
    let attributes = block
        .attributes
        .iter()
        .filter(|it| optional.iter().any(|start| it.starts_with(start.as_bytes())));
    let probabilities =
        (!block.probabilities.is_empty()).then_some(Change::RemoveProbabilities(block.number));
    attributes
        .map(|it| Change::RemoveAttribute(block.number, it.clone()))
        .chain(probabilities)
        .collect()
}
