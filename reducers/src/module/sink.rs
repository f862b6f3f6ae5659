//! Moves a value into the one block that uses it, which can leave its own block empty.

use ir::{BodyEdit, Edit, Module, Opcode};

use super::{IrReducer, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "sink",
    about: "Moves an instruction into the only block that uses it",
    stage: Stage::Operands,
    tactics: &[Tactic::Together(propose)],
};

fn propose(module: &Module) -> Vec<Edit> {
    walk::instructions(module, |function, moved| {
        let analysis = function.analysis();
        let (home, uses) = (analysis.position(moved.id)?, analysis.uses(moved.result?));
        let first = *uses.first().filter(|first| first.block != home.block)?;
        let is_plain_use = |at: &ir::Position| {
            let user = function.at(*at).opcode;
            at.block == first.block && user != Opcode::Phi && !user.is_pad()
        };
        let can_move =
            moved.is_pure() && !matches!(moved.opcode, Opcode::Phi | Opcode::Alloca | Opcode::Call);
        (can_move && uses.iter().all(is_plain_use) && !function.ends_in_tail_call(first.block))
            .then(|| BodyEdit::Sink { moved: moved.id, before: function.at(first).id })
    })
}
