//! Rewrites that remove nothing, but may let other edits work (Vulcan, OOPSLA 2023).

use ir::{BodyEdit, Edit, Function, Instruction, Module, Opcode, Replacement};

use super::{IrReducer, values, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "sidesteps",
    about: "When all else is stuck, swaps operands and uses other values, if that leads further",
    stage: Stage::Operands,
    tactics: &[Tactic::Sideways(other_values), Tactic::Sideways(swapped_operands)],
};

/// Each use takes the nearest other value of its type.
fn other_values(module: &Module) -> Vec<Edit> {
    walk::instructions(module, |function, user| {
        let other = |(index, operand): (usize, &ir::Operand)| {
            let old = operand.local().filter(|_| is_open(module, function, user, index))?;
            let place = values::place_of_use(function, user, index)?;
            let new =
                values::available(module, function, place, &operand.ty).find(|it| *it != old)?;
            Some(BodyEdit::SetOperand(user.id, index, Replacement::Local(new)))
        };
        user.operands.iter().enumerate().filter_map(other).collect::<Vec<_>>()
    })
}

fn swapped_operands(module: &Module) -> Vec<Edit> {
    let swap = |(function, _, it): (&Function, _, &Instruction)| {
        let [left, right] = &it.operands[..] else { return None };
        let can_swap = left.ty == right.ty
            && it.at(left.span) != it.at(right.span)
            && it.callee().is_none()
            && it.opcode != Opcode::Phi
            && (0..2).all(|index| is_open(module, function, it, index));
        let set = |index, new| {
            Edit::Body(
                function.symbol,
                BodyEdit::SetOperand(it.id, index, Replacement::of(it, new)),
            )
        };
        can_swap.then(|| Edit::All(vec![set(0, right), set(1, left)]))
    };
    walk::placed(module).filter_map(swap).collect()
}

fn is_open(module: &Module, function: &Function, user: &Instruction, index: usize) -> bool {
    user.operands[index].ty.is_plain() && module.is_free(function, user, index)
}
