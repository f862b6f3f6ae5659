//! Changes the type of connected values, with constants, masks, casts and intrinsics to match.

use bytes::Bytes;

use super::body::Editor;
use super::data::{Edit, Place, Replacement, Site};
use super::draft::Draft;
use super::signature::without_result_marks;
use super::statement_text::spliced;
use super::type_change::TypeChange;
use crate::text::Splices;
use crate::{
    Dialect, Instruction, InstructionId, Module, Opcode, Operand, PartKind, Role, Span, Statement,
    Symbol, Value, cat, integer, mask_lanes, mask_text,
};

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
            Site::Members(name) => self.retype_members(change, name),
        }
    }

    fn retype_members(&mut self, change: &TypeChange, name: Symbol) {
        let (module, dialect) = (self.base, self.base.dialect);
        self.rewrite(Place::Item(name), |it| change.splices(dialect, it, it.span, &[]));
        let constants = |statement: &Statement| -> Splices {
            let aggregates = statement.operands.iter().filter(|it| it.value == Value::Aggregate);
            aggregates
                .flat_map(|it| {
                    change.splices_in_named(dialect, &statement.text, name, (it.span, &it.ty))
                })
                .collect()
        };
        for item in module.globals().filter(|item| item.mentions(name)) {
            self.rewrite(Place::Item(item.symbol), constants);
            for it in item.function().into_iter().flat_map(|function| function.instructions()) {
                self.rewrite(Place::Instruction(item.symbol, it.id), constants);
            }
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
        let misfits = |part: &&crate::Part| match part.kind {
            PartKind::Attachment if change.changes_kind() => instruction.head(part) != b"!dbg",
            PartKind::Flag if change.changes_kind() => instruction.head(part) != b"volatile",
            _ => instruction.head(part) == b"!range",
        };
        splices
            .extend(instruction.parts.iter().filter(misfits).map(|it| (it.removal, Bytes::new())));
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
