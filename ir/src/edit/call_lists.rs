//! Rewrites lists of parameters and of arguments.

use std::collections::BTreeSet;

use bytes::Bytes;

use crate::text::{Splices, comma_separated};
use crate::{Dialect, Instruction, Role, Span, Statement, Type, cat};

/// How a function's parameters changed.
pub(super) struct NewSignature {
    pub(super) count: usize,
    pub(super) dropped: BTreeSet<usize>,
    pub(super) added: Vec<Type>,
}

pub(super) fn call_without(call: &Instruction, dropped: &BTreeSet<usize>) -> Splices {
    let count = call.operands_in(Role::Argument).count();
    changed_call(
        call,
        &NewSignature { count, dropped: dropped.clone(), added: Vec::new() },
        Dialect::default(),
    )
}

pub(super) fn changed_call(call: &Instruction, change: &NewSignature, dialect: Dialect) -> Splices {
    let new = change.added.iter().map(|ty| cat!(ty.text(), " ", dialect.zero(ty)));
    let mut splices = vec![changed_list(call, Role::Argument, change.count, &change.dropped, new)];
    if let Some((span, Type::Function { result, parameters, variadic })) = call.main_type() {
        let kept =
            parameters.iter().enumerate().filter(|(index, _)| !change.dropped.contains(index));
        let parameters = kept.map(|(_, ty)| ty).chain(&change.added).cloned().collect();
        let ty = Type::Function { result: result.clone(), parameters, variadic: *variadic };
        splices.push((*span, ty.text()));
    }
    splices
}

/// A parameter or argument list less `dropped`, with `new` after its first `count` members.
pub(super) fn changed_list(
    statement: &Statement,
    role: Role,
    count: usize,
    dropped: &BTreeSet<usize>,
    new: impl Iterator<Item = Bytes>,
) -> (Span, Bytes) {
    let members = |wanted: std::ops::Range<usize>| {
        (statement.operands_in(role).enumerate())
            .filter(move |(index, _)| wanted.contains(index) && !dropped.contains(index))
            .map(|(_, member)| statement.slice(member.whole))
    };
    let dots = statement.variadic.then(|| cat!("..."));
    let list = members(0..count).chain(new).chain(members(count..usize::MAX)).chain(dots);
    (statement.list, cat!("(", comma_separated(list), ")"))
}
