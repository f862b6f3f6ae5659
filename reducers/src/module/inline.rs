//! Inlines calls, which does away with a function once it has no other.

use ir::{BodyEdit, Edit, Function, Instruction, Module, Opcode, PartKind, Role};

use super::{IrReducer, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "inline",
    about: "Replaces the calls to a function by its body",
    stage: Stage::Code,
    tactics: &[Tactic::Detour(propose)],
};

/// Each call copies the callee, so a function that is called more often stays.
const MOST_CALLS: usize = 8;

fn propose(module: &Module) -> Vec<Edit> {
    let mut calls = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (caller, _, call) in walk::placed(module) {
        call.called_function()
            .into_iter()
            .for_each(|callee| calls.entry(callee).or_default().push((caller, call)));
    }
    let inlined = |callee: &Function| {
        let calls = calls
            .get(&callee.symbol)
            .filter(|calls| calls.len() <= MOST_CALLS && is_movable(callee))?;
        let edit = |(caller, call): &(&Function, &Instruction)| {
            fits(caller, call, callee)
                .then_some(Edit::Body(caller.symbol, BodyEdit::Inline(call.id)))
        };
        let mut edits: Vec<Edit> = calls.iter().map(edit).collect::<Option<_>>()?;
        edits.extend(
            (!module.needs_definition(callee.symbol)).then_some(Edit::Declare(callee.symbol)),
        );
        Some(Edit::All(edits))
    };
    module.definitions().filter_map(inlined).collect()
}

/// Whether the body means the same inside another function.
fn is_movable(callee: &Function) -> bool {
    let is_bound = |it: &Instruction| {
        it.opcode.is_pad()
            || matches!(it.opcode, Opcode::Resume | Opcode::IndirectBr | Opcode::CallBr)
            || it.must_precede_return()
            || it.calls_intrinsic(&["coro.", "local", "gcroot", "va_start", "experimental."])
    };
    !callee.header.variadic
        && callee.header.part("swifterror").is_none()
        && !callee.instructions().any(is_bound)
}

fn fits(caller: &Function, call: &Instruction, callee: &Function) -> bool {
    let arguments = call.operands_in(Role::Argument).map(|argument| &argument.ty);
    // Calls in a function with debug info need locations, and the copies have none.
    let needs_locations = caller.has_attachment("!dbg")
        && callee.instructions().any(|it| it.opcode.is_call() && it.intrinsic().is_none());
    call.opcode == Opcode::Call
        && caller.symbol != callee.symbol
        && !call.must_precede_return()
        && !needs_locations
        && call.parts_of(PartKind::Bundle).next().is_none()
        && call.main_type().is_some_and(|(_, ty)| ty == callee.return_type())
        && arguments.eq(callee.typed_parameters().map(|(_, parameter)| &parameter.ty))
}
