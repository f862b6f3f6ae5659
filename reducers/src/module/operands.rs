//! Simplifies one use at a time, where removing the whole value loses the bug.

use ir::{
    BodyEdit, Edit, Function, Instruction, Module, Opcode, Operand, Replacement, Role, Value,
};

use super::{IrReducer, values, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "operands",
    about: "Replaces an operand by an argument, zero, one, NaN, poison or a value it derives from",
    stage: Stage::Operands,
    tactics: &[
        Tactic::Together(|module| replaced(module, zero)),
        Tactic::Together(|module| replaced(module, parameter)),
        Tactic::Together(|module| replaced(module, new_argument)),
        Tactic::Seldom(|module| replaced(module, one)),
        Tactic::Seldom(|module| replaced(module, nan)),
        Tactic::Together(|module| replaced(module, poison)),
        Tactic::Seldom(|module| replaced(module, ancestor)),
        Tactic::Seldom(|module| replaced(module, sibling)),
        Tactic::Seldom(computed_for_parameters),
    ],
};

struct Use<'a> {
    module: &'a Module,
    function: &'a Function,
    user: &'a Instruction,
    index: usize,
    operand: &'a Operand,
}

fn replaced(module: &Module, choose: fn(&Use) -> Option<Replacement>) -> Vec<Edit> {
    walk::instructions(module, |function, user| {
        let free = user
            .operands
            .iter()
            .enumerate()
            .filter(|(index, _)| module.is_free(function, user, *index));
        let edit = |(index, operand): (usize, &Operand)| {
            let new = choose(&Use { module, function, user, index, operand })?;
            (new != Replacement::of(user, operand))
                .then_some(BodyEdit::SetOperand(user.id, index, new))
        };
        free.filter_map(edit).collect::<Vec<_>>()
    })
}

impl Use<'_> {
    /// Whether poison is how LLVM itself says that this operand does not matter.
    fn may_be_unset(&self) -> bool {
        match self.user.opcode {
            Opcode::ShuffleVector => self.index == 1,
            Opcode::InsertElement | Opcode::InsertValue => self.index == 0,
            _ => false,
        }
    }

    fn is_unset(&self) -> bool {
        self.may_be_unset() && self.operand.value == Value::Undefined
    }

    fn is_computed(&self) -> bool {
        self.operand.local().is_some_and(|value| self.function.definer(value).is_some())
    }

    fn wants_argument(&self) -> bool {
        self.user.is_unwelcome(self.index)
            || matches!(self.operand.value, Value::Global(_) | Value::Expression | Value::Aggregate)
    }
}

fn zero(it: &Use) -> Option<Replacement> {
    let zero = it.module.dialect.zero(&it.operand.ty);
    (!it.is_unset() && (!it.operand.ty.is_pointer() || it.operand.local().is_none()))
        .then_some(Replacement::Constant(zero))
}

fn one(it: &Use) -> Option<Replacement> {
    it.module.dialect.one(&it.operand.ty).filter(|_| !it.is_unset()).map(Replacement::Constant)
}

fn nan(it: &Use) -> Option<Replacement> {
    it.module.dialect.nan(&it.operand.ty).filter(|_| !it.is_unset()).map(Replacement::Constant)
}

fn poison(it: &Use) -> Option<Replacement> {
    let is_long = matches!(it.operand.value, Value::Expression | Value::Aggregate)
        && it.operand.role != Role::Condition;
    let is_undef = it.operand.value == Value::Undefined;
    (it.may_be_unset() || is_long || is_undef)
        .then(|| Replacement::Constant(it.module.dialect.poison()))
}

/// Lets several arguments become one, and `null` become an argument that is there already.
fn parameter(it: &Use) -> Option<Replacement> {
    let is_worth_it = it.operand.local().is_some() || it.wants_argument();
    values::parameter(it.function, &it.operand.ty).filter(|_| is_worth_it).map(Replacement::Local)
}

fn new_argument(it: &Use) -> Option<Replacement> {
    it.wants_argument().then_some(Replacement::Argument)
}

fn ancestor(it: &Use) -> Option<Replacement> {
    values::ancestor(it.function, it.operand.local()?, &it.operand.ty).map(Replacement::Local)
}

/// A parameter goes if each of its uses can take a value that is there anyway.
fn computed_for_parameters(module: &Module) -> Vec<Edit> {
    let mut edits = Vec::new();
    for function in module.definitions() {
        for &parameter in &function.parameters {
            let uses = function.users(parameter).flat_map(|user| {
                let operands = user.operands.iter().enumerate();
                operands.filter(|(_, it)| it.local() == Some(parameter)).map(move |it| (user, it))
            });
            let replaced = |(user, (index, operand)): (&Instruction, (usize, &Operand))| {
                let place = values::place_of_use(function, user, index)?;
                let mut others = values::available(module, function, place, &operand.ty);
                let new = others
                    .find(|it| *it != parameter)
                    .filter(|_| module.is_free(function, user, index))?;
                let edit = BodyEdit::SetOperand(user.id, index, Replacement::Local(new));
                Some(Edit::Body(function.symbol, edit))
            };
            let all: Option<Vec<Edit>> = uses.map(replaced).collect();
            edits.extend(all.filter(|all| !all.is_empty()).map(Edit::All));
        }
    }
    edits
}

/// Another operand of the same instruction.
fn sibling(it: &Use) -> Option<Replacement> {
    let mut others = it
        .user
        .locals()
        .filter(|(other, _)| other.ty == it.operand.ty && other.value != it.operand.value);
    let is_worth_it = it.user.opcode != Opcode::Phi && (it.is_computed() || it.wants_argument());
    others.next().filter(|_| is_worth_it).map(|(_, local)| Replacement::Local(local))
}
