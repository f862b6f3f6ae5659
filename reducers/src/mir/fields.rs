//! Removes the YAML fields of a machine function that LLVM can do without.

use ir::mir::{Change, Field, Function, Instruction};
use ir::{Bytes, cat};
use rustc_hash::FxHashSet;

use super::{MirReducer, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const REDUCER: MirReducer = Reducer {
    name: "fields",
    about: "Removes YAML fields, and entries of the registers and liveins lists",
    stage: Stage::Details,
    tactics: &[
        Tactic::Together(|file| walk::functions(file, |it| settings(it, false))),
        Tactic::Together(|file| walk::functions(file, registers)),
        Tactic::Together(|file| walk::functions(file, |it| settings(it, true))),
        Tactic::Together(|file| walk::functions(file, optional_keys)),
    ],
};

pub(super) const STACK_OBJECTS: MirReducer = Reducer {
    name: "stack-objects",
    about: "Removes the stack objects, constants and jump tables that nothing uses",
    stage: Stage::Details,
    tactics: &[Tactic::Together(|file| walk::functions(file, unused_objects))],
};

pub(super) const HINTS: MirReducer = Reducer {
    name: "register-hints",
    about: "Removes the preferred registers of virtual ones",
    stage: Stage::Details,
    tactics: &[Tactic::Together(|file| {
        walk::functions(file, |it| keys(it, "registers", |key, _| key == b"preferred-register"))
    })],
};

/// Lists of objects, and how the body refers to one.
const OBJECTS: [(&str, &str); 4] = [
    ("stack", "%stack."),
    ("fixedStack", "%fixed-stack."),
    ("constants", "%const."),
    ("jumpTable", "%jump-table."),
];

/// Without these the verifier would check less, or passes would meet code they are not meant for.
const PROPERTIES: [&str; 6] = [
    "tracksRegLiveness",
    "legalized",
    "regBankSelected",
    "selected",
    "failedISel",
    "failsVerification",
];

/// Top-level fields, or the fields inside them.
fn settings(function: &Function, are_nested: bool) -> Vec<Change> {
    let has_call_frames = function.instructions().any(Instruction::is_call_frame);
    let uses_metadata =
        function.instructions().flat_map(Instruction::references).any(|it| it.starts_with(b"!"));
    let reads = function.instructions().flat_map(Instruction::reads).filter(|it| it.is_physical());
    let read: FxHashSet<_> = reads.flat_map(|it| function.units(&it.value)).collect();
    let is_needed = |field: &Field| match &field.key[..] {
        b"name" | b"body" => true,
        b"machineMetadataNodes" => uses_metadata,
        b"adjustsStack" => has_call_frames && field.value() == b"true",
        // A field such as AMDGPU's `stackPtrOffsetReg` reserves its register.
        _ if field.key != "-" && field.value().starts_with(b"$") => {
            function.units(field.value()).iter().any(|it| read.contains(it))
        }
        _ => field.value() == b"true" && PROPERTIES.iter().any(|it| field.key == it),
    };
    let is_setting = |field: &&Field| {
        field.key != "registers"
            && !is_needed(field)
            && OBJECTS.iter().all(|(list, _)| field.key != list)
    };
    let outer = function.fields.iter().filter(is_setting);
    let fields: Vec<&Field> = match are_nested {
        true => outer.flat_map(|it| it.descendants().split_off(1)).collect(),
        false => outer.collect(),
    };
    let removable = fields.into_iter().filter(|it| !it.descendants().into_iter().any(is_needed));
    removable.map(|it| Change::RemoveField(it.id)).collect()
}

fn registers(function: &Function) -> Vec<Change> {
    let Some(list) = function.field("registers") else { return Vec::new() };
    let (virtuals, mentioned) = (function.virtuals(), function.references());
    if list.children.is_empty() {
        return Vec::from_iter(
            virtuals
                .values()
                .all(|it| it.has_class_in_body)
                .then_some(Change::RemoveField(list.id)),
        );
    }
    let is_redundant = |entry: &&Field| {
        let name = cat!("%", entry.get("id").unwrap_or_default());
        virtuals.get(&name).map_or(!mentioned.contains(&name[..]), |it| it.has_class_in_body)
    };
    list.children.iter().filter(is_redundant).map(|it| Change::RemoveField(it.id)).collect()
}

fn unused_objects(function: &Function) -> Vec<Change> {
    let mentioned = function.references();
    let mut unused = Vec::new();
    for (list, prefix) in OBJECTS {
        let is_unused = |entry: &&Field| {
            entry.get("id").is_some_and(|id| !mentioned.contains(&cat!(prefix, id)[..]))
        };
        unused.extend(function.entries(list).filter(is_unused));
        if !mentioned.iter().any(|it| it.starts_with(prefix.as_bytes())) {
            unused.extend(function.field(list));
        }
    }
    unused.into_iter().map(|it| Change::RemoveField(it.id)).collect()
}

fn optional_keys(function: &Function) -> Vec<Change> {
    let can_go = |key: &[u8], value: &[u8]| match key {
        b"id" | b"reg" | b"class" | b"size" | b"preferred-register" => false,
        b"type" => value != b"variable-sized",
        // A variable, its expression and its location only go together.
        _ => value == b"''" || key != b"name" && !key.starts_with(b"debug-info-"),
    };
    ["registers", "liveins", "stack", "fixedStack"]
        .iter()
        .flat_map(|list| keys(function, list, can_go))
        .collect()
}

/// Removes from the entries of `list` each key that `can_go` with its value.
pub(super) fn keys(
    function: &Function,
    list: &str,
    can_go: impl Fn(&[u8], &[u8]) -> bool,
) -> Vec<Change> {
    let mut changes = Vec::new();
    for entry in function.entries(list) {
        let pairs = entry.pairs().into_iter().filter(|(key, value)| can_go(key, value));
        changes
            .extend(pairs.map(|(key, _)| Change::RemoveKey(entry.id, Bytes::copy_from_slice(key))));
    }
    changes
}
