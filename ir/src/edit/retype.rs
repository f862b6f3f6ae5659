//! Changes the type of connected values, with constants, masks, casts and intrinsics to match.

use std::sync::Arc;

use bstr::ByteSlice;
use bytes::Bytes;

use super::body::Editor;
use super::draft::Draft;
use super::signature::without_result_marks;
use super::splices::spliced;
use super::{Edit, Place, Replacement};
use crate::text::{Splices, comma_separated};
use crate::types::braced;
use crate::{
    Dialect, Instruction, InstructionId, Module, Opcode, Operand, PartKind, Role, Span, Statement,
    Symbol, Type, Value, cat, elements, integer, mask_lanes, mask_text, parse,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeChange {
    /// Vectors of `from` lanes keep only these. With none, they become scalars.
    Lanes { from: u64, keep: Arc<[u64]> },
    /// One integer or float type becomes another, inside vectors too.
    Scalar { from: Type, to: Type },
    /// Pointers into this address space move to the default one.
    AddressSpace(u32),
}

/// A place where types are written that must agree with each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Site {
    /// An instruction, or only its operands if it has a separate `Output`.
    Input(Symbol, InstructionId),
    /// The result of a cast or shuffle that may differ from its operands in what is changed.
    Output(Symbol, InstructionId),
    Parameter(Symbol, usize),
    Result(Symbol),
    Variable(Symbol),
}

impl TypeChange {
    pub fn apply(&self, ty: &Type) -> Type {
        match (self, ty) {
            (Self::Lanes { from, keep }, Type::Vector { lanes, scalable, element })
                if lanes == from =>
            {
                match keep.len() as u64 {
                    0 => (**element).clone(),
                    lanes => Type::Vector { lanes, scalable: *scalable, element: element.clone() },
                }
            }
            (Self::Scalar { from, to }, _) if from == ty => to.clone(),
            (Self::AddressSpace(from), Type::Pointer { space, pointee }) if space == from => {
                Type::Pointer { space: 0, pointee: pointee.clone() }.map_inner(|it| self.apply(it))
            }
            _ => ty.map_inner(|inner| self.apply(inner)),
        }
    }

    pub fn alters(&self, ty: &Type) -> bool {
        let mut found = false;
        ty.walk(&mut |inner| {
            found |= match (self, inner) {
                (Self::Lanes { from, .. }, Type::Vector { lanes, .. }) => lanes == from,
                (Self::Scalar { from, .. }, _) => from == inner,
                (Self::AddressSpace(from), Type::Pointer { space, .. }) => space == from,
                _ => false,
            }
        });
        found
    }

    /// Whether the instruction's result can change apart from its operands.
    pub fn splits(&self, instruction: &Instruction) -> bool {
        match (self, instruction.opcode) {
            (Self::Lanes { .. }, Opcode::ShuffleVector) => true,
            (Self::Lanes { .. }, Opcode::Cast) => instruction.keyword() == b"bitcast",
            (Self::AddressSpace(_), Opcode::Cast) => instruction.keyword() != b"bitcast",
            (Self::Scalar { .. }, Opcode::Cast) => true,
            _ => false,
        }
    }

    /// Whether an operand keeps its type when its instruction changes.
    pub fn spares(&self, module: &Module, instruction: &Instruction, index: usize) -> bool {
        let Some(operand) = instruction.operands.get(index) else { return true };
        match operand.role {
            Role::Mask | Role::Debug => true,
            Role::Lane | Role::Index => operand.local().is_none() && operand.ty.lanes().is_none(),
            Role::Argument => {
                operand.ty.lanes().is_none() && module.is_immediate(instruction, index)
            }
            _ => false,
        }
    }

    /// The name of the intrinsic that takes the changed types, if there is one.
    pub fn intrinsic_name(&self, call: &Instruction) -> Option<Bytes> {
        let old = call.at(call.callee()?.span);
        let mut types: Vec<&Type> = call.operands.iter().map(|operand| &operand.ty).collect();
        if let Some(result) = call.call_result() {
            types.push(result);
            if let Type::Struct { fields, .. } = result {
                types.extend(fields.iter());
            }
        }
        let suffix = |piece: &[u8]| {
            let ty = types.iter().find(|ty| ty.mangled().is_some_and(|it| it.as_bytes() == piece));
            ty.and_then(|ty| self.apply(ty).mangled()).map_or(piece.to_vec(), String::into_bytes)
        };
        let new = bstr::join(".", old.split_str(".").map(suffix));
        (new != old).then(|| new.into())
    }

    fn lane(&self, old: u64) -> u64 {
        let Self::Lanes { keep, .. } = self else { return old };
        let kept = keep.iter().position(|lane| *lane == old);
        kept.map_or(old % keep.len().max(1) as u64, |at| at as u64)
    }

    /// The constant at `span` as one of the changed type.
    fn constant(
        &self,
        dialect: Dialect,
        text: &Bytes,
        span: Span,
        ty: &Type,
        value: Value,
    ) -> Bytes {
        let (old, new_type) = (text.slice_ref(span.of(text)), self.apply(ty));
        let members = if value == Value::Aggregate { elements(text, span) } else { Vec::new() };
        let member = |it: &crate::Element| self.constant(dialect, text, it.span, &it.ty, it.value);
        let typed = |it: &crate::Element| cat!(self.apply(&it.ty).text(), " ", member(it));
        match (value, &new_type) {
            _ if new_type == *ty => old,
            (Value::Local(_) | Value::Undefined | Value::Null, _) => old,
            (Value::Literal, Type::Integer(bits)) => match integer(&old) {
                Some(number) => wrapped(number, *bits),
                None => dialect.zero(&new_type),
            },
            (Value::Literal, Type::Float(_))
                if old != "zeroinitializer" && !is_float_zero(&old) =>
            {
                dialect.one(&new_type).unwrap_or(dialect.zero(&new_type))
            }
            (Value::Aggregate, _) if members.is_empty() => dialect.zero(&new_type),
            (Value::Aggregate, Type::Vector { .. }) if old.starts_with(b"splat") => {
                cat!("splat (", typed(&members[0]), ")")
            }
            (Value::Aggregate, Type::Vector { .. }) => {
                let kept: Vec<_> = match self {
                    Self::Lanes { keep, .. } => {
                        keep.iter().filter_map(|it| members.get(*it as usize)).collect()
                    }
                    _ => members.iter().collect(),
                };
                cat!("<", comma_separated(kept.into_iter().map(typed)), ">")
            }
            (Value::Aggregate, Type::Array { .. }) => {
                cat!("[", comma_separated(members.iter().map(typed)), "]")
            }
            (Value::Aggregate, Type::Struct { packed, .. }) => {
                braced(*packed, members.iter().map(typed))
            }
            (Value::Aggregate, _) => member(&members[0]),
            _ => dialect.zero(&new_type),
        }
    }

    /// Changes the types and constants of `statement` that lie in `region` and not in `spared`.
    fn splices(
        &self,
        dialect: Dialect,
        statement: &Statement,
        region: Span,
        spared: &[Span],
    ) -> Splices {
        let is_open =
            |span: Span| region.contains(span) && !spared.iter().any(|it| it.contains(span));
        let types = statement.types.iter().filter(|(span, ty)| is_open(*span) && self.alters(ty));
        let mut splices: Splices = types.map(|(span, ty)| (*span, self.apply(ty).text())).collect();
        for operand in
            statement.operands.iter().filter(|it| is_open(it.span) && self.alters(&it.ty))
        {
            if operand.role != Role::Parameter {
                let new = self.constant(
                    dialect,
                    &statement.text,
                    operand.span,
                    &operand.ty,
                    operand.value,
                );
                splices.push((operand.span, new));
            }
            let ranges = statement
                .parts
                .iter()
                .filter(|it| operand.whole.contains(it.span) && statement.head(it) == b"range");
            splices.extend(ranges.map(|range| (range.removal, Bytes::new())));
        }
        if let Self::AddressSpace(from) = self {
            let spaces = statement.parts_of(PartKind::AddressSpace).filter(|part| {
                is_open(part.span)
                    && parse::address_space_number(statement.at(part.span)) == Some(*from)
            });
            splices.extend(spaces.map(|part| (part.removal, Bytes::new())));
        }
        splices
    }
}

fn is_float_zero(text: &[u8]) -> bool {
    let digits = text.strip_prefix(b"0x").unwrap_or(text);
    !digits.iter().any(|digit| matches!(digit, b'1'..=b'9' | b'A'..=b'F'))
}

/// `number` cut to `bits`, as a signed literal.
fn wrapped(number: i128, bits: u32) -> Bytes {
    let unused = 128u32.saturating_sub(bits).min(127);
    match (bits, number << unused >> unused) {
        (1, 0) => cat!("false"),
        (1, _) => cat!("true"),
        (_, cut) => cut.to_string().into(),
    }
}

impl Draft<'_> {
    pub(super) fn retype(&mut self, edits: &[&Edit]) {
        let mut instructions = Vec::new();
        for edit in edits {
            let Edit::Retype { change, sites } = edit else { continue };
            for site in sites {
                self.retype_site(change, *site);
                if let Site::Input(function, id) | Site::Output(function, id) = *site {
                    instructions.push((function, id));
                }
            }
        }
        for (function, id) in instructions {
            self.editor(function).and_then(|editor| editor.mend_retyped(id));
        }
    }

    fn retype_site(&mut self, change: &TypeChange, site: Site) {
        let (module, dialect) = (self.base, self.base.dialect);
        match site {
            Site::Input(function, id) => {
                self.declare_intrinsic(change, function, id);
                let Some(editor) = self.editor(function) else { return };
                editor.rewrite(id, |instruction| retyped_input(module, change, instruction));
                editor.forget_in_debug_info(id);
            }
            Site::Output(function, id) => {
                let Some(editor) = self.editor(function) else { return };
                editor.rewrite(id, |instruction| retyped_output(dialect, change, instruction));
                editor.forget_in_debug_info(id);
            }
            Site::Parameter(function, index) => {
                self.rewrite(Place::Item(function), |header| {
                    let parameter = header.operands.get(index);
                    parameter
                        .map_or(Vec::new(), |it| change.splices(dialect, header, it.whole, &[]))
                });
                if let Some(editor) = self.editor(function) {
                    editor
                        .base
                        .parameters
                        .get(index)
                        .into_iter()
                        .for_each(|it| editor.drop_debug_uses(*it));
                }
            }
            Site::Result(function) => self.rewrite(Place::Item(function), |header| {
                let region = header.main_type().map_or(Span::default(), |(span, _)| *span);
                [change.splices(dialect, header, region, &[]), without_result_marks(header)]
                    .concat()
            }),
            Site::Variable(symbol) => self.rewrite(Place::Item(symbol), |variable| {
                change.splices(dialect, variable, variable.span, &[])
            }),
        }
    }

    /// Declares the overload that a retyped call needs, beside the one it had.
    fn declare_intrinsic(
        &mut self,
        change: &TypeChange,
        function: Symbol,
        id: InstructionId,
    ) -> Option<()> {
        let call = self.editor(function)?.current(id).filter(|call| call.intrinsic().is_some())?;
        let name = change.intrinsic_name(&call)?;

        let added = |symbol: Symbol| self.added.iter().find(|(_, item)| item.symbol == symbol);

        let old = call.called_function()?;
        let (after, old) = match added(old) {
            Some((after, item)) => (*after, item.statement()),
            None => (self.base.index_of(old)?, self.base.item(old)?.statement()),
        };
        let spared = old
            .operands
            .iter()
            .enumerate()
            .filter(|(index, _)| change.spares(self.base, &call, index + 1));
        let spared: Vec<Span> = spared.map(|(_, parameter)| parameter.whole).collect();
        let mut splices = change.splices(self.base.dialect, old, old.span, &spared);
        splices.push((old.name?, name));
        splices.push((Span::new(0, old.span.start), cat!("\n")));
        let text = spliced(&old.text, splices);
        self.add(after, &text);
        Some(())
    }
}

fn retyped_input(module: &Module, change: &TypeChange, instruction: &Instruction) -> Splices {
    let operands = instruction.operands.iter().enumerate();
    let spared = operands.filter(|(index, _)| change.spares(module, instruction, *index));
    let mut spared: Vec<Span> = spared.map(|(_, operand)| operand.whole).collect();
    let indexes_freely =
        instruction.opcode == Opcode::GetElementPtr && module.dialect.opaque_pointers;
    if change.splits(instruction) || indexes_freely {
        spared.extend(instruction.main_type().map(|(span, _)| *span));
    }
    let mut splices = change.splices(module.dialect, instruction, instruction.span, &spared);
    if instruction.opcode.is_call() {
        splices.extend(without_result_marks(instruction));
        let name = instruction.intrinsic().and_then(|_| change.intrinsic_name(instruction));
        splices.extend(instruction.callee().map(|callee| callee.span).zip(name));
    } else {
        splices.extend(instruction.part("!range").map(|range| (range.removal, Bytes::new())));
    }
    if let TypeChange::Lanes { from, keep } = change
        && instruction.operands.first().is_some_and(|source| source.ty.lanes() == Some(*from))
    {
        let moved = |operand: &Operand| match operand.role {
            Role::Lane => {
                // A lane that is out of range stays so.
                let lane = u64::try_from(integer(instruction.at(operand.span))?)
                    .ok()
                    .filter(|it| it < from)?;
                Some((operand.span, change.lane(lane).to_string().into()))
            }
            Role::Mask => {
                let source = |lane: u64| {
                    lane / from.max(&1) * keep.len() as u64 + change.lane(lane % from.max(&1))
                };
                let lanes: Vec<_> = mask_lanes(instruction, operand)?
                    .into_iter()
                    .map(|it| it.map(source))
                    .collect();
                Some((operand.span, mask_text(&lanes, module.dialect)))
            }
            _ => None,
        };
        splices.extend(instruction.operands.iter().filter_map(moved));
    }
    splices
}

fn retyped_output(dialect: Dialect, change: &TypeChange, instruction: &Instruction) -> Splices {
    let mask = instruction.operands_in(Role::Mask).next().map(|mask| mask.whole);
    let region = mask.or(instruction.main_type().map(|(span, _)| *span));
    region.map_or(Vec::new(), |region| change.splices(dialect, instruction, region, &[]))
}

impl Editor<'_> {
    fn forget_in_debug_info(&mut self, id: InstructionId) {
        if let Some(value) = self.base.instruction(id).and_then(|instruction| instruction.result) {
            self.drop_debug_uses(value);
        }
    }

    /// Debug info spells a value's type too, and may describe its size.
    fn drop_debug_uses(&mut self, value: Symbol) {
        self.removed.extend(self.base.analysis().debug_uses(value));
    }

    /// Turns a cast the right way round, and removes what no longer does anything.
    fn mend_retyped(&mut self, id: InstructionId) -> Option<()> {
        let instruction = self.current(id)?;
        let source = instruction.operands.first()?;
        let stand_in = match instruction.opcode {
            Opcode::ExtractElement if source.ty.lanes().is_none() => source,
            Opcode::InsertElement if source.ty.lanes().is_none() => instruction.operands.get(1)?,
            Opcode::Cast if instruction.main_type()?.1 == source.ty => source,
            Opcode::Cast => {
                let widens = source.ty.bits() < instruction.main_type()?.1.bits();
                let opcode = match (instruction.keyword(), widens) {
                    (b"trunc", true) => "zext",
                    (b"zext" | b"sext", false) => "trunc",
                    (b"fptrunc", true) => "fpext",
                    (b"fpext", false) => "fptrunc",
                    _ => return None,
                };
                let head = Span::new(instruction.keyword.start, source.whole.start);
                self.rewrite(id, |_| vec![(head, cat!(opcode, " "))]);
                return None;
            }
            _ => return None,
        };
        self.remove(id, Replacement::of(&instruction, stand_in));
        None
    }
}
