//! Has calls share a declaration.

use ir::{BodyEdit, Edit, Instruction, ItemKind, Module, Replacement, Role, Type, Value, cat};
use rustc_hash::FxHashMap;

use super::{IrReducer, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "callees",
    about: "Sends a call, direct or not, to the first declared function of the same type",
    stage: Stage::Operands,
    tactics: &[Tactic::Together(declared), Tactic::Together(through_argument)],
};

fn signature(call: &Instruction) -> Option<(&Type, Vec<&Type>)> {
    Some((
        &call.main_type()?.1,
        call.operands_in(Role::Argument).map(|argument| &argument.ty).collect(),
    ))
}

fn is_ordinary(call: &Instruction) -> bool {
    call.callee().is_some()
        && call.intrinsic().is_none()
        && call.opcode != ir::Opcode::CallBr
        && call.part("elementtype").is_none()
}

fn declared(module: &Module) -> Vec<Edit> {
    let mut first = FxHashMap::default();
    for item in module.items_of(ItemKind::Declaration).rev().filter(|item| !item.is_reserved()) {
        let header = item.statement();
        if let Some((_, result)) = header.main_type().filter(|_| !header.variadic) {
            first.insert(
                (result, header.operands_in(Role::Parameter).map(|it| &it.ty).collect()),
                item,
            );
        }
    }
    walk::instructions(module, |_, call| {
        let callee = first.get(&signature(call).filter(|_| is_ordinary(call))?)?;
        (call.called_function() != Some(callee.symbol))
            .then(|| BodyEdit::SetOperand(call.id, 0, Replacement::Constant(cat!(callee.name()))))
    })
}

/// A call to `null` is undefined, so a test's author would call an argument.
fn through_argument(module: &Module) -> Vec<Edit> {
    walk::instructions(module, |_, call| {
        let is_undefined = matches!(call.callee()?.value, Value::Null | Value::Undefined);
        (is_undefined && module.dialect.opaque_pointers && call.part("addrspace").is_none())
            .then_some(BodyEdit::SetOperand(call.id, 0, Replacement::Argument))
    })
}
