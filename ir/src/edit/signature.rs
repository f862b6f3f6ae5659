//! Changes parameters and return types, and every call to match.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::body::Editor;
use super::call_lists::{NewSignature, changed_call, changed_list};
use super::data::{Cleanup, Edit, Replacement};
use super::draft::Draft;
use super::statement_text::rewrite;
use crate::text::Splices;
use crate::{Definition, Instruction, Opcode, PartKind, Role, Span, Statement, Symbol, Type, cat};

/// Beyond this many new parameters, values of one type share a parameter.
const MOST_NEW_PARAMETERS: usize = 64;

impl Draft<'_> {
    pub(super) fn change_signatures(&mut self, edits: &[&Edit]) {
        let mut results = BTreeMap::new();
        for edit in edits {
            match **edit {
                Edit::RemoveParameter { function, index } => {
                    self.editor(function).into_iter().for_each(|it| it.drop_parameter(index));
                }
                Edit::Return { function, value } => {
                    results
                        .entry(function)
                        .or_insert_with(|| self.editor(function)?.change_result(value));
                }
                _ => {}
            }
        }
        for caller in self.callers(results.iter().filter_map(|(it, ty)| ty.as_ref().and(Some(it))))
        {
            self.editor(caller).into_iter().for_each(|it| it.adapt_results(&results));
        }
        let cleanup = self.cleanup;
        let mut changes = BTreeMap::new();
        for editor in self.editors.values_mut() {
            editor.settle(cleanup);
            changes
                .extend(editor.settle_parameters(cleanup).map(|it| (editor.function.symbol, it)));
        }
        let mut callers = self.callers(changes.keys());
        // Inlining may have given an open function new calls.
        let open = self.editors.values().filter(|it| !it.inlined.is_empty());
        callers.extend(open.map(|it| it.function.symbol));
        for caller in callers {
            self.editor(caller).into_iter().for_each(|it| it.adapt_calls(&changes, cleanup));
        }
    }

    fn callers<'s>(&self, callees: impl Iterator<Item = &'s Symbol>) -> BTreeSet<Symbol> {
        callees.flat_map(|callee| self.base.referrers(*callee)).map(|it| it.symbol).collect()
    }
}

impl Editor<'_> {
    /// Gives the return type, if it is a new one.
    fn change_result(&mut self, value: Option<Symbol>) -> Option<Type> {
        let ty = value.map_or(Type::Void, |value| self.module.type_of(self.base, value));
        self.return_value(&ty, value);
        (*self.base.return_type() != ty).then(|| {
            self.rewrite_header(|header| with_result(header, &ty));
            ty
        })
    }

    fn drop_parameter(&mut self, index: usize) {
        let Some(&parameter) = self.base.parameters.get(index) else { return };
        for id in self.dependents(parameter).collect::<Vec<_>>() {
            self.remove(id, Replacement::Zero);
        }
        self.substitutes.insert(parameter, Replacement::Zero);
        self.dropped_parameters.insert(index);
    }

    /// Adds the promoted values that are used, and drops parameters.
    fn settle_parameters(&mut self, cleanup: Cleanup) -> Option<NewSignature> {
        let mut used = self.used_values();
        let lost_use = |(_, it): &(usize, &Symbol)| !used.contains(it) && self.base.is_used(**it);
        let mut unused: Vec<_> = self.base.parameters.iter().enumerate().filter(lost_use).collect();
        if cleanup == Cleanup::Minimal {
            unused.clear();
        }
        if unused.is_empty() && self.promoted.is_empty() && self.dropped_parameters.is_empty() {
            return None;
        }
        let is_free = self.module.has_free_signature(self.function.symbol);
        for (index, parameter) in unused.into_iter().filter(|_| is_free) {
            self.substitutes.insert(*parameter, Replacement::Zero);
            self.dropped_parameters.insert(index);
        }
        let mut added: Vec<(Symbol, Type)> = Vec::new();
        let mut latest = FxHashMap::<Type, Symbol>::default();
        for (value, ty) in std::mem::take(&mut self.promoted) {
            if added.iter().any(|(known, _)| *known == value) {
                continue;
            }
            match latest.get(&ty) {
                _ if !is_free || !used.remove(&value) => {
                    self.substitutes.entry(value).or_insert(Replacement::Zero);
                }
                Some(shared) if added.len() >= MOST_NEW_PARAMETERS => {
                    self.substitutes.insert(value, Replacement::Local(*shared));
                }
                _ => {
                    self.substitutes.remove(&value);
                    latest.insert(ty.clone(), value);
                    added.push((value, ty));
                }
            }
        }
        self.substitute();
        let dropped = std::mem::take(&mut self.dropped_parameters);
        if added.is_empty() && dropped.is_empty() {
            return None;
        }
        let count = self.function.parameters.len();
        if !added.is_empty() {
            // Old versions of LLVM miscount a mix of written and unwritten numbers.
            let unnamed = self.function.typed_parameters().filter(|(_, it)| it.span.is_empty());
            let names =
                unnamed.map(|(symbol, it)| (it.span, cat!(" ", self.spelling(symbol)))).collect();
            self.rewrite_header(|_| names);
        }
        let new = added.iter().map(|(value, ty)| cat!(ty.text(), " ", self.spelling(*value)));
        let list = changed_list(&self.function.header, Role::Parameter, count, &dropped, new);
        self.rewrite_header(|_| vec![list]);
        let mut indices = 0..;
        self.function
            .parameters
            .retain(|_| indices.next().is_some_and(|it| !dropped.contains(&it)));
        self.function.parameters.extend(added.iter().map(|(value, _)| *value));
        Some(NewSignature { count, dropped, added: added.into_iter().map(|(_, ty)| ty).collect() })
    }

    fn adapt_calls(&mut self, changes: &BTreeMap<Symbol, NewSignature>, cleanup: Cleanup) {
        let mut lost_arguments = false;
        for call in self.function.blocks.iter_mut().flat_map(|block| &mut block.instructions) {
            if let Some(change) = call.called_function().and_then(|callee| changes.get(&callee)) {
                let splices = changed_call(call, change, self.module.dialect);
                rewrite(call, splices);
                lost_arguments |= !change.dropped.is_empty();
            }
        }
        if cleanup == Cleanup::Thorough && lost_arguments {
            self.remove_dead_code();
        }
    }

    fn return_value(&mut self, ty: &Type, value: Option<Symbol>) {
        let (base, analysis) = (self.base, self.base.analysis());
        for (index, block) in base.blocks.iter().enumerate() {
            let is_available = |value: &Symbol| match analysis.definition(*value) {
                Some(Definition::Instruction(at)) => analysis.dominates(at.block, index),
                _ => true,
            };
            let text = match value.filter(is_available) {
                Some(value) => cat!("ret ", ty.text(), " ", self.spelling(value)),
                None if *ty == Type::Void => cat!("ret void"),
                None => cat!("ret ", ty.text(), " ", self.module.dialect.zero(ty)),
            };
            let returning = |ret: &Instruction| {
                let end = ret.operands.first().map(|it| it.span).or(ret.main_type().map(|it| it.0));
                let end = end.filter(|_| ret.opcode == Opcode::Ret);
                Vec::from_iter(end.map(|end| (Span::new(ret.keyword.start, end.end), text.clone())))
            };
            if let Some(appended) = self.rerouting.appended.get_mut(&index) {
                let splices = returning(appended);
                rewrite(appended, splices);
            } else if let Some(old) = block.terminator() {
                self.rewrite(old.id, returning);
            }
        }
    }

    /// Calls to these functions now give a value of another type, which nothing uses.
    fn adapt_results(&mut self, results: &BTreeMap<Symbol, Option<Type>>) {
        for call in self.base.instructions() {
            let Some(Some(ty)) = call.called_function().and_then(|it| results.get(&it)) else {
                continue;
            };
            if let Some(old) = call.result {
                self.substitutes.entry(old).or_insert(Replacement::Zero);
            }
            let name = match ty {
                Type::Void => Bytes::new(),
                _ => {
                    let fresh = self.fresh_local();
                    cat!(self.spelling(fresh), " = ")
                }
            };
            self.rewrite(call.id, |call| {
                let tail = call.parts.first().filter(|part| part.span.start < call.keyword.start);
                let start = tail.map_or(call.keyword.start, |tail| tail.span.start);
                let mut splices = with_result(call, ty);
                splices.push((Span::new(call.span.start, start), name));
                splices
            });
        }
    }
}

/// Changes a header's or call's return type, and drops what only fitted the old one.
fn with_result(statement: &Statement, ty: &Type) -> Splices {
    let Some((span, old)) = statement.main_type() else { return Vec::new() };
    let new = match old.clone() {
        Type::Function { parameters, variadic, .. } => {
            Type::Function { result: ty.clone().into(), parameters, variadic }
        }
        _ => ty.clone(),
    };
    let mut splices = without_result_marks(statement);
    splices.push((*span, new.text()));
    splices
}

/// Removes the attributes, flags and attachments that describe a statement's value.
pub(super) fn without_result_marks(statement: &Statement) -> Splices {
    let before_type =
        Span::new(statement.keyword.end, statement.main_type().map_or(0, |it| it.0.start));
    let describes_result = |part: &&crate::Part| match part.kind {
        PartKind::Attribute | PartKind::Alignment | PartKind::Flag => {
            before_type.contains(part.span) || statement.head(part) == b"returned"
        }
        PartKind::Attachment => statement.head(part) != b"!dbg",
        _ => false,
    };
    statement.parts.iter().filter(describes_result).map(|it| (it.removal, Bytes::new())).collect()
}
