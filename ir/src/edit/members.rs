//! Removes fields and elements from aggregate types, with constants and indices to match.

use std::ops::Range;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::data::{Edit, Place};
use super::draft::Draft;
use crate::constant::{string_bytes, string_text};
use crate::text::Splices;
use crate::types::Spelling;
use crate::{
    Instruction, InstructionId, ItemKind, Module, Opcode, PartKind, Role, Span, Statement, Type,
    Value, elements, integer, parse,
};

struct Reshaping<'a> {
    module: &'a Module,
    removed: FxHashMap<&'a Type, Removed>,
}

/// Sorted ranges that do not touch, each with the number of members removed before it.
#[derive(Default)]
struct Removed(Vec<(Range<u64>, u64)>);

impl Removed {
    fn new(mut ranges: Vec<Range<u64>>) -> Self {
        ranges.sort_by_key(|range| range.start);
        let mut merged: Vec<(Range<u64>, u64)> = Vec::new();
        for range in ranges {
            match merged.last_mut() {
                Some((last, _)) if range.start <= last.end => last.end = last.end.max(range.end),
                last => {
                    let before = last.map_or(0, |(last, before)| *before + last.end - last.start);
                    merged.push((range, before));
                }
            }
        }
        Removed(merged)
    }

    fn last_starting_by(&self, index: u64) -> Option<&(Range<u64>, u64)> {
        self.0[..self.0.partition_point(|(range, _)| range.start <= index)].last()
    }

    fn has(&self, index: u64) -> bool {
        self.last_starting_by(index).is_some_and(|(range, _)| range.contains(&index))
    }

    /// Where the member at `index` ends up.
    fn moved(&self, index: u64) -> u64 {
        let gone =
            |(range, before): &(Range<u64>, u64)| before + index.min(range.end) - range.start;
        index - self.last_starting_by(index).map_or(0, gone)
    }
}

impl Draft<'_> {
    pub(super) fn remove_members(&mut self, edits: &[&Edit]) {
        let mut ranges = FxHashMap::<&Type, Vec<Range<u64>>>::default();
        for edit in edits {
            if let Edit::RemoveMembers { ty, members } = edit {
                ranges.entry(ty).or_default().push(members.clone());
            }
        }
        if ranges.is_empty() {
            return;
        }
        let module = self.base;
        let removed = ranges.into_iter().map(|(ty, ranges)| (ty, Removed::new(ranges))).collect();
        let reshaping = Reshaping { module, removed };
        for item in module.items() {
            if item.kind == ItemKind::Type {
                self.rewrite(Place::Item(item.symbol), |it| reshaping.definition(item.symbol, it));
            } else if item.symbol.space() == crate::Space::Global
                && !reshaping.statement(item.statement()).is_empty()
            {
                self.rewrite(Place::Item(item.symbol), |it| reshaping.statement(it));
            }
            for instruction in item.function().into_iter().flat_map(|it| it.instructions()) {
                if !reshaping.instruction(instruction).is_empty()
                    && let Some(editor) = self.editor(item.symbol)
                {
                    editor.rewrite(instruction.id, |it| reshaping.instruction(it));
                }
            }
        }
    }
}

impl Reshaping<'_> {
    fn ty(&self, ty: &Type) -> Type {
        without(ty.map_inner(|inner| self.ty(inner)), self.removed.get(ty))
    }

    fn definition(&self, name: crate::Symbol, definition: &Statement) -> Splices {
        let Some((span, body)) = definition.main_type() else { return Vec::new() };
        let own = self.removed.get(&Type::Named(name, Spelling([].into())));
        let new = without(body.map_inner(|inner| self.ty(inner)), own);
        Vec::from_iter((new != *body).then(|| (*span, new.text())))
    }

    fn types<'t>(&self, types: impl Iterator<Item = (Span, &'t Type)>) -> Splices {
        let changed =
            types.map(|(span, old)| (span, old, self.ty(old))).filter(|(_, old, new)| *old != new);
        changed.map(|(span, _, new)| (span, new.text())).collect()
    }

    fn statement(&self, statement: &Statement) -> Splices {
        let mut splices = self.types(statement.types.iter().map(|(span, ty)| (*span, ty)));
        for operand in &statement.operands {
            self.constant(&statement.text, operand.span, &operand.ty, operand.value, &mut splices);
        }
        splices
    }

    fn constant(&self, text: &Bytes, span: Span, ty: &Type, value: Value, splices: &mut Splices) {
        let removed = self.removed.get(ty);
        if value == Value::Expression {
            let inner = self.instruction(&as_instruction(span.of(text)));
            splices.extend(inner.into_iter().map(|(at, new)| (at.shifted(span.start), new)));
        } else if let Some((bytes, removed)) = string_bytes(span.of(text)).zip(removed) {
            let kept = (0..).zip(bytes).filter(|(index, _)| !removed.has(*index));
            splices.push((span, string_text(kept.map(|(_, byte)| byte))));
        } else if value == Value::Aggregate {
            for (index, element) in (0..).zip(elements(text, span)) {
                if removed.is_some_and(|removed| removed.has(index)) {
                    splices.push((element.whole, Bytes::new()));
                    continue;
                }
                let written =
                    Span::new(element.whole.start, element.span.start).of(text).trim_ascii_end();
                let type_span =
                    Span::new(element.whole.start, element.whole.start + written.len() as u32);
                splices.extend(self.types([(type_span, &element.ty)].into_iter()));
                self.constant(text, element.span, &element.ty, element.value, splices);
            }
        }
    }

    fn instruction(&self, instruction: &Instruction) -> Splices {
        let mut splices = self.statement(instruction);
        for (ty, span) in self.module.member_indices(instruction) {
            splices.extend(self.moved_index(instruction, span, &ty, 1));
        }
        splices.extend(self.moved_offset(instruction));
        splices
    }

    fn moved_index(
        &self,
        statement: &Statement,
        span: Span,
        ty: &Type,
        unit: u64,
    ) -> Option<(Span, Bytes)> {
        let old = u64::try_from(integer(statement.at(span))?).ok()?;
        let new = self.removed.get(ty)?.moved(old / unit) * unit + old % unit;
        (new != old).then(|| (span, new.to_string().into()))
    }

    /// Follows an element of a global array that is reached by bytes or by elements from its start.
    fn moved_offset(&self, gep: &Instruction) -> Option<(Span, Bytes)> {
        let [base, offset] = &gep.operands[..] else { return None };
        let Value::Global(global) = base.value else { return None };
        let array @ Type::Array { element, .. } =
            &self.module.item(global)?.statement().main_type()?.1
        else {
            return None;
        };
        let unit = match &gep.main_type().filter(|_| gep.opcode == Opcode::GetElementPtr)?.1 {
            step if step == &**element => 1,
            Type::Integer(8) => element.bits()?.div_ceil(8).checked_next_power_of_two()?,
            _ => return None,
        };
        self.moved_index(gep, offset.span, array, unit)
    }
}

fn without(ty: Type, removed: Option<&Removed>) -> Type {
    match (ty, removed) {
        (Type::Array { length, element }, Some(removed)) => {
            Type::Array { length: removed.moved(length), element }
        }
        (Type::Struct { packed, fields }, Some(removed)) => {
            let kept = (0..).zip(fields.iter()).filter(|(index, _)| !removed.has(*index));
            Type::Struct { packed, fields: kept.map(|(_, field)| field.clone()).collect() }
        }
        (ty, _) => ty,
    }
}

/// A constant expression is an instruction with brackets; blanking them keeps every span.
fn as_instruction(expression: &[u8]) -> Instruction {
    let mut text = expression.to_vec();
    if let Some(open) = text.iter().position(|byte| *byte == b'(').filter(|_| text.ends_with(b")"))
    {
        let open = match text[..open].ends_with(b"inrange") {
            true => memchr::memchr(b'(', &text[open + 1..]).map_or(open, |next| open + 1 + next),
            false => open,
        };
        text[open] = b' ';
        text.pop();
    }
    parse::instruction(&text.into(), InstructionId(0))
}

impl Module {
    /// Each index in `instruction` that picks a member, with the aggregate it picks from.
    pub fn member_indices(&self, instruction: &Instruction) -> Vec<(Type, Span)> {
        if instruction.opcode == Opcode::GetElementPtr {
            let indices = instruction.operands_in(Role::Index).skip(1).map(|index| index.span);
            return self
                .indexed_types(instruction)
                .into_iter()
                .map_while(|ty| ty)
                .zip(indices)
                .collect();
        }
        let mut outer = instruction.operands.first().map(|aggregate| aggregate.ty.clone());
        let step = |index: &crate::Part| {
            let ty = outer.take()?;
            outer = self.member(&ty, integer(instruction.at(index.span)));
            Some((ty, index.span))
        };
        instruction.parts_of(PartKind::FieldIndex).map_while(step).collect()
    }

    /// The constant expressions directly among a statement's operands, read as instructions.
    pub fn expressions(statement: &Statement) -> impl Iterator<Item = Instruction> {
        let expressions = statement.operands.iter().filter(|it| it.value == Value::Expression);
        expressions.map(|expression| as_instruction(statement.at(expression.span)))
    }
}
