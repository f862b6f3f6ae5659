//! Removes instructions. What only they used goes too, so removing the rest slices to what matters.

use ir::{BodyEdit, Edit, Function, Instruction, Module, Opcode, Replacement, Type};

use super::{IrReducer, values, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const EFFECTS: IrReducer = Reducer {
    name: "effects",
    about: "Removes stores, calls and other instructions whose value nothing uses",
    stage: Stage::Code,
    tactics: &[Tactic::Together(effects)],
};

pub(super) const VALUES: IrReducer = Reducer {
    name: "instructions",
    about: "Replaces a value by a new argument, one of its operands, a constant, a variable or an earlier value",
    stage: Stage::Code,
    tactics: &[
        Tactic::Together(|module| replaced(module, argument)),
        Tactic::Together(|module| {
            replaced(module, |_, function, it, ty| operand(function, it, ty, 0))
        }),
        Tactic::Together(|module| {
            replaced(module, |_, function, it, ty| operand(function, it, ty, 1))
        }),
        Tactic::Together(|module| replaced(module, |_, _, _, _| Some(Replacement::Zero))),
        Tactic::Together(|module| replaced(module, stored)),
        Tactic::Seldom(|module| {
            replaced(module, |module, _, _, ty| module.dialect.one(ty).map(Replacement::Constant))
        }),
        Tactic::Seldom(|module| replaced(module, earlier)),
        Tactic::Seldom(variables),
        Tactic::Seldom(|module| {
            replaced(module, |module, _, _, ty| {
                ty.is_plain().then(|| Replacement::Constant(module.dialect.poison()))
            })
        }),
    ],
};

fn effects(module: &Module) -> Vec<Edit> {
    walk::instructions(module, |function, it| {
        let is_unused = it.result.is_none_or(|value| !function.is_used(value));
        (is_unused && function.is_removable(it) && !it.is_debug_info())
            .then_some(BodyEdit::Remove(it.id, Replacement::Zero))
    })
}

fn replaced(
    module: &Module,
    choose: fn(&Module, &Function, &Instruction, &Type) -> Option<Replacement>,
) -> Vec<Edit> {
    walk::instructions(module, |function, it| {
        let value =
            it.result.filter(|value| function.is_used(*value) && function.is_removable(it))?;
        let replacement = choose(module, function, it, &module.type_of(function, value))?;
        Some(BodyEdit::Remove(it.id, replacement))
    })
}

/// A variable's address is aligned, constant and uniform, which an argument is not known to be.
fn variables(module: &Module) -> Vec<Edit> {
    let variable = |(function, _, it): (&Function, _, &Instruction)| {
        let value =
            it.result.filter(|value| function.is_used(*value) && function.is_removable(it))?;
        let Type::Pointer { space, pointee: None } = module.type_of(function, value) else {
            return None;
        };
        matches!(it.opcode, Opcode::Call | Opcode::Alloca | Opcode::Load).then_some(())?;
        let name = walk::free_name(module, &format!("object{space}."))?;
        let space = if space == 0 { String::new() } else { format!("addrspace({space}) ") };
        let text = format!("@{name} = external {space}global i64\n").into();
        let address = Replacement::Constant(format!("@{name}").into());
        Some(Edit::All(vec![
            Edit::Add { beside: module.globals().next()?.symbol, text },
            Edit::Body(function.symbol, BodyEdit::Remove(it.id, address)),
        ]))
    };
    walk::placed(module).filter_map(variable).collect()
}

fn argument(_: &Module, _: &Function, _: &Instruction, ty: &Type) -> Option<Replacement> {
    ty.is_plain().then_some(Replacement::Argument)
}

/// The `nth` operand that has the instruction's own type.
fn operand(
    function: &Function,
    instruction: &Instruction,
    ty: &Type,
    nth: usize,
) -> Option<Replacement> {
    let block = function.analysis().position(instruction.id)?.block;
    let is_available = |operand: &&ir::Operand| match operand.local() {
        Some(value) if instruction.opcode == Opcode::Phi => {
            values::precedes_block(function, value, block)
        }
        Some(value) => {
            Some(value) != instruction.result
                && function.definer(value).is_none_or(|it| it.part("swifterror").is_none())
        }
        None => operand.value != ir::Value::Undefined,
    };
    let fitting = instruction
        .operands
        .iter()
        .filter(|it| it.ty == *ty && ty.is_plain() && it.role != ir::Role::Mask);
    match fitting.filter(is_available).nth(nth) {
        Some(operand) => Some(Replacement::of(instruction, operand)),
        // Looks through a pair of casts, or an insert and an extract.
        None if nth == 0 && ty.is_plain() => {
            values::ancestor(function, instruction.result?, ty).map(Replacement::Local)
        }
        None => None,
    }
}

/// For a load, the value last stored through the same pointer in its block.
fn stored(_: &Module, function: &Function, load: &Instruction, ty: &Type) -> Option<Replacement> {
    let address = load.operands.first().filter(|_| load.opcode == Opcode::Load)?;
    let at = function.analysis().position(load.id)?;
    let before =
        function.blocks[at.block].instructions[..at.index].iter().rev().take(values::REACH);
    before.filter(|it| it.opcode == Opcode::Store).find_map(|store| match &store.operands[..] {
        [value, to] if value.ty == *ty && store.at(to.span) == load.at(address.span) => {
            Some(Replacement::of(store, value))
        }
        _ => None,
    })
}

fn earlier(
    module: &Module,
    function: &Function,
    instruction: &Instruction,
    ty: &Type,
) -> Option<Replacement> {
    let found = values::available(module, function, instruction, ty).next();
    found.filter(|_| ty.is_plain()).map(Replacement::Local)
}
