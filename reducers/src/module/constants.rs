//! Simplifies constants from the inside.

use ir::{
    Bytes, Edit, Element, Module, Opcode, Place, Role, Statement, Type, Value, elements, integer,
};

use super::{IrReducer, walk};
use crate::{Number, Reducer, Stage, Tactic};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "constants",
    about: "Zeroes the elements of constants and unwraps constant expressions or drops their flags",
    stage: Stage::Types,
    tactics: &[
        Tactic::Together(|module| each(module, splat)),
        Tactic::Together(|module| each(module, zero)),
        Tactic::Together(|module| each(module, unwrapped)),
        Tactic::Together(|module| each(module, without_flags)),
    ],
};

pub(super) const INTEGERS: IrReducer = Reducer {
    name: "integers",
    about: "Halves integers, except in a hang",
    stage: Stage::Types,
    tactics: &[
        Tactic::Together(|module| each(module, |it| it.number(|number| number.abs().min(2)))),
        Tactic::Together(|module| each(module, |it| it.number(|number| number.abs().isqrt()))),
        Tactic::Together(|module| each(module, |it| it.number(|number| number / 2))),
    ],
};

/// The integers that instructions compute with.
pub(super) fn numbers(module: &Module) -> Vec<Number<Edit>> {
    let mut numbers = Vec::new();
    for (function, place, it) in walk::placed(module) {
        for (index, operand) in it.operands.iter().enumerate() {
            let is_free =
                matches!(operand.ty, Type::Integer(_)) && module.is_free(function, it, index);
            let Some(old) = integer(it.at(operand.span)).filter(|_| is_free) else { continue };
            let (span, sign) = (operand.span, if old < 0 { "-" } else { "" });
            numbers.extend(u64::try_from(old.unsigned_abs()).ok().map(|value| Number {
                name: format!("the {old} in `{}`", String::from_utf8_lossy(it.at(it.span))),
                value,
                set: Box::new(move |new| Edit::Splice {
                    place,
                    span,
                    text: format!("{sign}{new}").into(),
                }),
            }));
        }
    }
    numbers
}

struct Constant<'a> {
    module: &'a Module,
    statement: &'a Statement,
    element: &'a Element,
    /// Whole operands have a reducer of their own.
    is_nested: bool,
    /// The other cases of its switch, which a case must differ from.
    taken: &'a [i128],
}

fn each(module: &Module, choose: fn(&Constant) -> Option<Bytes>) -> Vec<Edit> {
    let mut edits = Vec::new();
    let mut visit = |place: Place, statement: &Statement, operand: &ir::Operand, taken: &[i128]| {
        let outermost = Element {
            ty: operand.ty.clone(),
            value: operand.value,
            span: operand.span,
            whole: operand.whole,
        };
        let mut pending = vec![(outermost, false)];
        while let Some((element, is_nested)) = pending.pop() {
            let new = choose(&Constant { module, statement, element: &element, is_nested, taken });
            let new = new.filter(|new| new != statement.at(element.span));
            edits.extend(new.map(|text| Edit::Splice { place, span: element.span, text }));
            if element.value == Value::Aggregate {
                pending.extend(
                    elements(&statement.text, element.span)
                        .into_iter()
                        .rev()
                        .map(|inner| (inner, true)),
                );
            }
        }
    };
    for item in module.items_of(ir::ItemKind::Variable).filter(|item| !item.is_reserved()) {
        let variable = item.statement();
        variable
            .operands
            .iter()
            .for_each(|value| visit(Place::Item(item.symbol), variable, value, &[]));
    }
    for (function, place, it) in walk::placed(module) {
        let taken: Vec<i128> =
            it.operands_in(Role::Case).filter_map(|case| integer(it.at(case.span))).collect();
        for (index, operand) in
            it.operands.iter().enumerate().filter(|(_, it)| it.local().is_none())
        {
            // A phi must give one value for all the edges from one block.
            let repeats_block = || {
                it.operands
                    .iter()
                    .filter(|other| {
                        Some(other.value) == it.operands.get(index + 1).map(|it| it.value)
                    })
                    .count()
                    > 1
            };
            let is_free = module.is_free(function, it, index)
                && !(it.opcode == Opcode::Phi && repeats_block());
            // How far a lane is out of range decides how surely LLVM crashes on it.
            let lanes = it
                .operands
                .first()
                .and_then(|vector| vector.ty.lanes())
                .filter(|_| operand.role == Role::Lane);
            let is_stray = lanes
                .zip(integer(it.at(operand.span)))
                .is_some_and(|(lanes, lane)| !(0..lanes.into()).contains(&lane));
            if is_free && !is_stray || operand.role == Role::Case && taken.len() == 1 {
                visit(place, it, operand, &taken);
            }
        }
    }
    edits
}

impl Constant<'_> {
    fn number(&self, smaller: fn(i128) -> i128) -> Option<Bytes> {
        let (Type::Integer(2..) | Type::Byte(2..)) = self.element.ty else { return None };
        let old = integer(self.statement.at(self.element.span))
            .filter(|old| old.unsigned_abs() > 1 && *old != i128::MIN)?;
        Some(smaller(old)).filter(|new| !self.taken.contains(new)).map(|new| new.to_string().into())
    }
}

fn zero(it: &Constant) -> Option<Bytes> {
    let is_set = it.element.value != Value::Undefined;
    (is_set && (it.is_nested || !it.taken.is_empty()))
        .then(|| it.module.dialect.zero(&it.element.ty))
}

/// A vector takes its first lane in all lanes.
fn splat(it: &Constant) -> Option<Bytes> {
    it.element.ty.lanes().filter(|_| it.element.value == Value::Aggregate)?;
    let lanes = elements(&it.statement.text, it.element.span);
    let first = lanes.iter().find(|lane| lane.value != Value::Undefined)?;
    it.module.dialect.repeated(&it.element.ty, it.statement.at(first.span))
}

/// The words between an expression's opcode and its bracket, but for a comparison's predicate.
fn without_flags(it: &Constant) -> Option<Bytes> {
    const FLAGS: [&[u8]; 5] = [b"inbounds", b"nusw", b"nuw", b"nsw", b"exact"];
    (it.element.value == Value::Expression).then_some(())?;
    let text = it.statement.at(it.element.span);
    let mut words = ir::lexer::tokens(text);
    let opcode = words.next()?.span;
    let last = words.take_while(|word| FLAGS.contains(&word.span.of(text))).last()?.span;
    Some(ir::cat!(opcode.of(text), text[last.end as usize..]))
}

/// An expression gives way to an operand of the same type.
fn unwrapped(it: &Constant) -> Option<Bytes> {
    (it.element.value == Value::Expression).then_some(())?;
    let inner = elements(&it.statement.text, it.element.span)
        .into_iter()
        .find(|inner| inner.ty == it.element.ty)?;
    Some(it.statement.slice(inner.span))
}
