//! Simplifies control flow between blocks.

use reducers::{Reducer, Stage, Tactic};

use super::MlirReducer;
use crate::edges::{only_successors, reachable};
use crate::edit::Action;
use crate::module::{Block, Id, Op};
use crate::{Edit, Module};

pub(super) const BRANCHES: MlirReducer = Reducer {
    name: "branches",
    about: "Makes a branch go one way, or leave the region",
    stage: Stage::Code,
    tactics: &[
        Tactic::Together(|module| jumps(module, |to| &to[to.len() - 1..])),
        Tactic::Together(|module| jumps(module, |to| &to[..1])),
        Tactic::Seldom(|module| jumps(module, |to| &to[1..to.len() - 1])),
        Tactic::Together(exits),
    ],
};

pub(super) const REDUCER: MlirReducer = Reducer {
    name: "blocks",
    about: "Removes blocks that nothing leads to or that only jump on, and joins blocks in a row",
    stage: Stage::Code,
    tactics: &[Tactic::Together(unreachable), Tactic::Together(merges), Tactic::Together(bypasses)],
};

fn regions(module: &Module) -> impl Iterator<Item = &Vec<Block>> {
    module.ops().into_iter().flat_map(|op| &op.regions).filter(|blocks| blocks.len() > 1)
}

fn jumps(module: &Module, pick: fn(&[Id]) -> &[Id]) -> Vec<Edit> {
    let branches = module.ops().into_iter().filter(|op| op.successors.len() > 1);
    branches
        .flat_map(|op| pick(&op.successors).iter().map(|to| Edit::At(op.id, Action::Jump(*to))))
        .collect()
}

fn exits(module: &Module) -> Vec<Edit> {
    let branches = module.ops().into_iter().filter(|op| !op.successors.is_empty());
    branches.map(|op| Edit::At(op.id, Action::Exit)).collect()
}

fn unreachable(module: &Module) -> Vec<Edit> {
    let regions = regions(module).filter(|blocks| reachable(blocks).len() < blocks.len());
    regions.map(|blocks| Edit::At(blocks[0].id, Action::DropUnreachable)).collect()
}

fn merges(module: &Module) -> Vec<Edit> {
    let blocks = regions(module).flat_map(|blocks| {
        let mergeable = only_successors(blocks);
        blocks.iter().filter(move |it| mergeable.contains(&it.id))
    });
    blocks.map(|it| Edit::At(it.id, Action::Merge)).collect()
}

fn bypasses(module: &Module) -> Vec<Edit> {
    let uses = module.uses();
    let uses_all = |block: &Block, jump: &Op| {
        let own = |id| jump.operands.iter().filter(|it| it.id == id).count();
        block.arguments.iter().all(|it| uses.get(&it.id).copied().unwrap_or(0) == own(it.id))
    };
    let blocks = regions(module).flat_map(|blocks| &blocks[1..]);
    let empty = blocks
        .filter(|it| matches!(&it.ops[..], [op] if op.successors.len() == 1 && uses_all(it, op)));
    empty.map(|it| Edit::At(it.id, Action::Bypass)).collect()
}
