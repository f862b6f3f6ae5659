//! Has calls share a declaration.

use ir::{
    BodyEdit, Edit, Instruction, ItemKind, Module, PartKind, Replacement, Role, Type, Value, cat,
};
use rustc_hash::FxHashMap;

use super::{IrReducer, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "callees",
    about: "Sends a call, direct or not, to the first declared function of the same type, or to its own function",
    stage: Stage::Operands,
    tactics: &[
        Tactic::Together(declared),
        Tactic::Together(through_argument),
        Tactic::Seldom(bare),
        Tactic::Seldom(recursive),
    ],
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

/// A call that only has to be there, or to unwind, can do without its arguments and its callee.
fn bare(module: &Module) -> Vec<Edit> {
    let is_bare = |item: &&ir::Item| {
        let header = item.statement();
        let is_void = header.main_type().is_some_and(|(_, ty)| *ty == Type::Void);
        is_void
            && !item.is_reserved()
            && !header.variadic
            && header.operands_in(Role::Parameter).next().is_none()
    };
    let Some(callee) = module.items_of(ItemKind::Declaration).find(is_bare) else {
        return Vec::new();
    };
    let emptied = |(function, _, call): (&ir::Function, _, &Instruction)| {
        let (result, arguments) = signature(call)?;
        let is_free = matches!(call.opcode, ir::Opcode::Call | ir::Opcode::Invoke)
            && call.called_function().is_some()
            && !call.must_precede_return()
            && !call.is_debug_info()
            && call.parts_of(PartKind::Bundle).next().is_none();
        (is_free && *result == Type::Void && !arguments.is_empty()).then_some(())?;
        let removals = (0..arguments.len()).map(|index| BodyEdit::RemoveArgument(call.id, index));
        let sent = BodyEdit::SetOperand(call.id, 0, Replacement::Constant(cat!(callee.name())));
        Some(Edit::All(removals.chain([sent]).map(|it| Edit::Body(function.symbol, it)).collect()))
    };
    walk::placed(module).filter_map(emptied).collect()
}

/// A function that calls itself needs no declaration.
fn recursive(module: &Module) -> Vec<Edit> {
    walk::instructions(module, |function, call| {
        let parameters = function.typed_parameters().map(|(_, it)| &it.ty).collect();
        let fits =
            signature(call).filter(|_| is_ordinary(call))? == (function.return_type(), parameters);
        // Nothing may call a kernel.
        let is_plain =
            |it: &ir::Statement| it.parts_of(PartKind::CallingConvention).next().is_none();
        let is_declared = module.item(call.called_function()?)?.kind == ItemKind::Declaration;
        let name = Replacement::Constant(cat!(module.item(function.symbol)?.name()));
        (fits
            && is_declared
            && is_plain(call)
            && is_plain(&function.header)
            && !function.header.variadic)
            .then_some(BodyEdit::SetOperand(call.id, 0, name))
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
