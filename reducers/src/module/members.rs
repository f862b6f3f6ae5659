//! Removes struct fields and array elements.

use std::ops::Range;

use ir::{
    Edit, Instruction, ItemKind, Module, Opcode, Place, Role, Statement, Type, Value, cat,
    elements, integer,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{IrReducer, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "members",
    about: "Removes struct fields and array elements, from types and their constants alike",
    stage: Stage::Types,
    tactics: &[Tactic::Together(propose), Tactic::Apart(of_one_variable)],
};

/// A longer array loses runs of elements first.
const MOST_EDITS_PER_TYPE: u64 = 1 << 12;

const SHORT: u64 = 8;

#[derive(Default)]
struct Survey {
    /// In order of appearance.
    aggregates: Vec<Type>,
    /// For each aggregate, the members that an instruction cannot do without.
    picked: FxHashMap<Type, FxHashSet<u64>>,
    /// Types that LLVM or inline assembly prescribes.
    fixed: FxHashSet<Type>,
    /// Arrays that some variable spells out.
    spelled: FxHashSet<Type>,
}

fn propose(module: &Module) -> Vec<Edit> {
    let survey = Survey::of(module);
    let mut edits = Vec::new();
    for ty in survey.aggregates.iter().filter(|ty| !survey.fixed.contains(ty)) {
        let picked = &survey.picked[ty];
        let runs: Vec<Range<u64>> = match module.resolve(ty) {
            Type::Struct { fields, .. } => runs(fields.len() as u64),
            Type::Array { length, .. } if survey.spelled.contains(ty) => runs(*length),
            // Nothing tells these elements apart, so only the length matters.
            Type::Array { length, .. } => std::iter::successors(Some(1u64), |it| it.checked_mul(2))
                .take_while(|start| start < length)
                .map(|start| start..start.saturating_mul(2).min(*length))
                .collect(),
            _ => continue,
        };
        let free = runs.into_iter().filter(|run| !picked.iter().any(|member| run.contains(member)));
        edits.extend(free.map(|members| Edit::RemoveMembers { ty: ty.clone(), members }));
    }
    edits
}

/// Two short tables of one type may each need other elements.
fn of_one_variable(module: &Module) -> Vec<Edit> {
    let tables = module.items_of(ItemKind::Variable).filter_map(|item| {
        let value = item.statement().operands_in(Role::Initializer).next()?;
        let is_short = matches!(value.ty, Type::Array { length: 2..=SHORT, .. });
        (is_short && value.value == Value::Aggregate && module.dialect.opaque_pointers)
            .then_some((item, value))
    });
    let tables: Vec<_> = tables.collect();
    let mut counts = FxHashMap::<&Type, usize>::default();
    tables.iter().for_each(|(_, value)| *counts.entry(&value.ty).or_default() += 1);
    let mut edits = Vec::new();
    for (item, value) in tables.iter().filter(|(_, value)| counts[&value.ty] > 1) {
        let variable = item.statement();
        let all = elements(&variable.text, value.span);
        for (gone, element) in all.iter().enumerate() {
            let kept = all.iter().enumerate().filter(|(at, _)| *at != gone);
            let kept = bstr::join(", ", kept.map(|(_, it)| variable.at(it.whole)));
            let text = cat!(format!("[{} x ", all.len() - 1), element.ty.text(), "] [", kept, "]");
            edits.push(Edit::Splice { place: Place::Item(item.symbol), span: value.whole, text });
        }
    }
    edits
}

fn runs(length: u64) -> Vec<Range<u64>> {
    let step = length.div_ceil(MOST_EDITS_PER_TYPE).max(1);
    (0..length)
        .step_by(step as usize)
        .map(|start| start..start.saturating_add(step).min(length))
        .collect()
}

impl Survey {
    fn of(module: &Module) -> Survey {
        let mut survey = Survey::default();
        for item in module.items_of(ItemKind::Type) {
            if let Some((_, Type::Struct { fields, .. })) = item.statement().main_type() {
                fields.iter().for_each(|field| survey.note(field));
            }
        }
        for item in module.globals() {
            survey.note_statement(module, item.statement(), item.is_reserved());
        }
        for (_, _, instruction) in walk::placed(module) {
            let is_assembly =
                instruction.callee().is_some_and(|callee| callee.value == Value::Assembly);
            survey.note_statement(
                module,
                instruction,
                is_assembly || instruction.intrinsic().is_some(),
            );
            survey.note_indices(module, instruction);
            if instruction.opcode == Opcode::CmpXchg {
                survey.fixed.extend(module.result_type(instruction));
            }
        }
        survey
    }

    fn note(&mut self, ty: &Type) {
        ty.walk(&mut |inner| {
            if inner.is_aggregate() && !self.picked.contains_key(inner) {
                self.picked.insert(inner.clone(), FxHashSet::default());
                self.aggregates.push(inner.clone());
            }
        });
    }

    fn note_statement(&mut self, module: &Module, statement: &Statement, is_prescribed: bool) {
        for (_, ty) in &statement.types {
            self.note(ty);
            ty.walk(&mut |inner| {
                // A list such as `llvm.used` may still lose entries.
                if is_prescribed && matches!(inner, Type::Struct { .. } | Type::Named(..)) {
                    self.fixed.insert(inner.clone());
                }
            });
        }
        for constant in statement.operands.iter().filter(|it| it.value == Value::Aggregate) {
            let mut pending = vec![&constant.ty];
            while let Some(ty) = pending.pop() {
                match module.resolve(ty) {
                    _ if !self.spelled.insert(ty.clone()) => {}
                    Type::Struct { fields, .. } => pending.extend(fields.iter()),
                    Type::Array { element, .. } => pending.push(element),
                    _ => {}
                }
            }
        }
        Module::expressions(statement)
            .for_each(|expression| self.note_indices(module, &expression));
    }

    fn note_indices(&mut self, module: &Module, instruction: &Instruction) {
        for (ty, span) in module.member_indices(instruction) {
            // An address may lie beyond an array's end.
            if instruction.opcode == Opcode::GetElementPtr
                && !matches!(module.resolve(&ty), Type::Struct { .. })
            {
                continue;
            }
            self.note(&ty);
            match integer(instruction.at(span)).and_then(|index| u64::try_from(index).ok()) {
                Some(index) => drop(self.picked.entry(ty).or_default().insert(index)),
                None => drop(self.fixed.insert(ty)),
            }
        }
    }
}
