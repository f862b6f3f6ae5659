//! Moves a value into the one block that uses it, which can leave its own block empty.

use ir::{BodyEdit, Edit, Function, Instruction, Module, Opcode, Position};

use super::IrReducer;
use super::values::REACH;
use crate::{Reducer, Stage, Tactic};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "sink",
    about: "Moves an instruction into the only block that uses it",
    stage: Stage::Operands,
    tactics: &[Tactic::Together(propose)],
};

fn propose(module: &Module) -> Vec<Edit> {
    let mut edits = Vec::new();
    for function in module.definitions() {
        for (at, moved) in function.positioned() {
            let Some(first) =
                only_user_block(function, moved).filter(|first| first.block != at.block)
            else {
                continue;
            };
            // What only it needs comes along, or as many values would cross blocks as before.
            let (mut chain, mut next) = (vec![moved], 0);
            while let Some(user) = chain.get(next).copied().filter(|_| next < REACH) {
                let is_private = |it: &&Instruction| {
                    only_user_block(function, it).is_some_and(|used| used.block == at.block)
                        && function
                            .analysis()
                            .position(it.id)
                            .is_some_and(|home| home.block == at.block)
                        && it.result.is_some_and(|value| function.users(value).count() == 1)
                };
                chain.extend(
                    user.locals()
                        .filter_map(|(_, value)| function.definer(value))
                        .filter(is_private),
                );
                next += 1;
            }
            let sink = |it: &&Instruction| {
                Edit::Body(
                    function.symbol,
                    BodyEdit::Sink { moved: it.id, before: function.at(first).id },
                )
            };
            edits.push(Edit::All(chain.iter().map(sink).collect()));
        }
    }
    edits
}

/// The first use of an instruction that can move, if all its uses are in that block.
fn only_user_block(function: &Function, moved: &Instruction) -> Option<Position> {
    let uses = function.analysis().uses(moved.result?);
    let first = *uses.first()?;
    let is_plain_use = |at: &Position| {
        let user = function.at(*at).opcode;
        at.block == first.block && user != Opcode::Phi && !user.is_pad()
    };
    let can_move =
        moved.is_pure() && !matches!(moved.opcode, Opcode::Phi | Opcode::Alloca | Opcode::Call);
    (can_move && uses.iter().all(is_plain_use) && !function.ends_in_tail_call(first.block))
        .then_some(first)
}
