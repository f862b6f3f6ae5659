//! Removes and joins blocks.

use ir::{BodyEdit, Edit, Module, Opcode};

use super::{IrReducer, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const UNREACHABLE: IrReducer = Reducer {
    name: "unreachable-blocks",
    about: "Removes blocks that no path reaches",
    stage: Stage::Code,
    tactics: &[Tactic::Together(unreachable)],
};

pub(super) const MERGE: IrReducer = Reducer {
    name: "merge-blocks",
    about: "Appends a block to its only predecessor",
    stage: Stage::Code,
    tactics: &[Tactic::Together(merges)],
};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "blocks",
    about: "Removes a block, sending its predecessors on to a successor",
    stage: Stage::Code,
    tactics: &[
        Tactic::Together(|module| bypasses(module, <[usize]>::first)),
        Tactic::Together(|module| bypasses(module, |all| all.last().filter(|_| all.len() > 1))),
        Tactic::Together(shared_exits),
        Tactic::Apart(exits_as_back_edges),
        Tactic::Seldom(hoisted),
    ],
};

fn unreachable(module: &Module) -> Vec<Edit> {
    let functions = module.definitions();
    functions
        .filter(|function| {
            (0..function.blocks.len()).any(|block| !function.analysis().is_reachable(block))
        })
        .map(|function| Edit::Body(function.symbol, BodyEdit::RemoveUnreachable))
        .collect()
}

fn merges(module: &Module) -> Vec<Edit> {
    walk::blocks(module, |function, block| {
        let &[host] = function.analysis().predecessors(block) else { return None };
        let is_jump = function.blocks[host]
            .terminator()
            .is_some_and(|it| it.opcode == Opcode::Br && it.operands.len() == 1);
        (is_jump && host != block).then_some(BodyEdit::Merge(function.blocks[block].name))
    })
}

fn bypasses(module: &Module, choose: fn(&[usize]) -> Option<&usize>) -> Vec<Edit> {
    walk::blocks(module, |function, index| {
        let (block, target) =
            (&function.blocks[index], *choose(function.analysis().successors(index))?);
        // Only an exception enters a pad, and only its own kind of return leaves a funclet.
        let leaves_funclet = block
            .terminator()
            .is_some_and(|it| matches!(it.opcode, Opcode::CatchRet | Opcode::CleanupRet));
        let is_exceptional =
            block.pad().is_some() || function.blocks[target].pad().is_some() || leaves_funclet;
        let has_token = block
            .instructions
            .iter()
            .any(|it| it.result.is_some() && module.result_type(it) == Some(ir::Type::Token));
        (index > 0 && target != index && !is_exceptional && !has_token)
            .then_some(BodyEdit::Bypass { block: block.name, target: function.blocks[target].name })
    })
}

/// One side of a branch can go if its instructions run on both.
fn hoisted(module: &Module) -> Vec<Edit> {
    let mut edits = Vec::new();
    for function in module.definitions() {
        let analysis = function.analysis();
        let branches = |block: usize| {
            function.blocks[block]
                .terminator()
                .is_some_and(|it| matches!(it.opcode, Opcode::Br | Opcode::Switch))
        };
        for (index, block) in function.blocks.iter().enumerate() {
            if let (&[host], &[next]) = (analysis.predecessors(index), analysis.successors(index))
                && analysis.successors(host).len() > 1
                && branches(host)
                && branches(index)
                && block.instructions.len() > 1
                && block.phis().next().is_none()
            {
                let bypass =
                    BodyEdit::Bypass { block: block.name, target: function.blocks[next].name };
                let steps = [BodyEdit::Hoist(block.name), bypass];
                edits.push(Edit::All(steps.map(|it| Edit::Body(function.symbol, it)).into()));
            }
        }
    }
    edits
}

/// Blocks that only leave the function can all be one block. So can landing pads that do.
fn shared_exits(module: &Module) -> Vec<Edit> {
    let mut edits = Vec::new();
    for function in module.definitions() {
        let analysis = function.analysis();
        let is_self_contained = |index: usize| {
            let uses = function.blocks[index].instructions.iter().flat_map(|it| it.locals());
            let mut origins =
                uses.filter_map(|(_, value)| analysis.position(function.definer(value)?.id));
            origins.all(|origin| origin.block == index)
                && function.blocks[index].phis().next().is_none()
        };
        let kind = |index: usize| function.blocks[index].pad().map(|pad| pad.opcode);
        for wanted in [None, Some(Opcode::LandingPad)] {
            let exits = (1..function.blocks.len())
                .filter(|it| analysis.successors(*it).is_empty() && kind(*it) == wanted);
            let Some(shared) = exits.clone().rfind(|exit| is_self_contained(*exit)) else {
                continue;
            };
            let target = function.blocks[shared].name;
            edits.extend(exits.filter(|exit| *exit != shared).map(|exit| {
                Edit::Body(
                    function.symbol,
                    BodyEdit::Bypass { block: function.blocks[exit].name, target },
                )
            }));
        }
    }
    edits
}

/// A block that only leaves the function can go if its predecessor loops back, or goes on, instead.
fn exits_as_back_edges(module: &Module) -> Vec<Edit> {
    const NEAREST: usize = 3;
    let mut edits = Vec::new();
    for function in module.definitions() {
        let analysis = function.analysis();
        let is_ordinary = |block: &usize| *block > 0 && function.blocks[*block].pad().is_none();
        let is_in_loop = |block: &usize| {
            analysis.predecessors(*block).iter().any(|from| analysis.dominates(*block, *from))
        };
        for exit in (0..function.blocks.len()).filter(is_ordinary) {
            let ([], &[from]) = (analysis.successors(exit), analysis.predecessors(exit)) else {
                continue;
            };
            // An edge to a dominator leaves every value dominating its uses.
            let above = std::iter::successors(analysis.immediate_dominator(from), |it| {
                analysis.immediate_dominator(*it)
            });
            let is_branch =
                function.blocks[from].terminator().is_some_and(|it| it.opcode == Opcode::Br);
            // So does an edge from an invoke to its own block, unless a phi there would need its value.
            let is_invoke =
                function.blocks[from].terminator().is_some_and(|it| it.opcode == Opcode::Invoke)
                    && function.blocks[from].phis().next().is_none();
            // A switch may as well have one more edge to another of its targets.
            let is_switch =
                function.blocks[from].terminator().is_some_and(|it| it.opcode == Opcode::Switch);
            let is_open = |it: &usize| {
                is_switch && *it != exit && function.blocks[*it].phis().next().is_none()
            };
            let siblings = analysis.successors(from).iter().copied().filter(is_open).take(NEAREST);
            edits.extend(
                above
                    .take(NEAREST)
                    .filter(|it| is_branch && is_in_loop(it))
                    .chain(is_invoke.then_some(from))
                    .chain(siblings)
                    .filter(is_ordinary)
                    .map(|header| {
                        let (block, target) =
                            (function.blocks[exit].name, function.blocks[header].name);
                        Edit::Body(function.symbol, BodyEdit::Bypass { block, target })
                    }),
            );
        }
    }
    edits
}
