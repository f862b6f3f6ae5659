//! Changes a machine function's YAML fields, and keeps them true to its body.

use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Change;
use super::editor::Editor;
use crate::cat;
use crate::mir::{Field, Function, Id, field, scan};

/// Lists whose entries name an instruction by its block's place and its own.
const CALL_LISTS: [&str; 2] = ["callSites", "calledGlobals"];

impl Editor<'_> {
    pub(super) fn change_fields(&mut self, changes: &[&Change]) {
        let (mut fields, mut keys) = (FxHashSet::default(), FxHashSet::default());
        for change in changes {
            match change {
                Change::RemoveField(id) => drop(fields.insert(*id)),
                Change::RemoveKey(id, key) => drop(keys.insert((*id, &key[..]))),
                _ => {}
            }
        }
        if keys.iter().any(|(_, key)| key == b"name") {
            self.function.drop_names_from("%stack.");
        }
        field::retain(&mut self.function.fields, &mut |field| {
            let id = field.id;
            if !keys.is_empty() {
                field.rewrite_pairs(|key, value| (!keys.contains(&(id, key))).then(|| cat!(value)));
            }
            !fields.contains(&id)
        });
    }

    pub(super) fn repair_fields(&mut self) {
        let now = self.function.virtuals();
        let is_gone = |name: &[u8]| self.virtuals.contains_key(name) && !now.contains_key(name);
        let entries = self.function.entries("registers");
        let mut gone: FxHashSet<Id> = entries
            .filter(|it| it.get("id").is_some_and(|id| is_gone(&cat!("%", id))))
            .map(|it| it.id)
            .collect();
        let moves = self.moved_calls(&mut gone);
        field::retain(&mut self.function.fields, &mut |field| {
            if let Some(text) = scan::replaced(&field.text, |it| is_gone(it).then(Bytes::new)) {
                field.text = text;
            }
            if let Some((block, offset)) = moves.get(&field.id) {
                field.rewrite_pairs(|key, value| match key {
                    b"bb" => Some(block.to_string().into()),
                    b"offset" => Some(offset.to_string().into()),
                    _ => Some(cat!(value)),
                });
            }
            !gone.contains(&field.id)
        });
    }

    /// The new place of each listed call. Entries for calls that went are added to `gone`.
    fn moved_calls(&self, gone: &mut FxHashSet<Id>) -> FxHashMap<Id, (usize, usize)> {
        let entries: Vec<&Field> = CALL_LISTS.iter().flat_map(|it| self.base.entries(it)).collect();
        let mut moves = FxHashMap::default();
        if entries.is_empty() {
            return moves;
        }
        let places = places(&self.function);
        for entry in entries {
            let number = |key| Some(scan::number(entry.get(key)?)?.0 as usize);
            let call = || self.base.blocks.get(number("bb")?)?.lines.get(number("offset")?);
            match call().and_then(|it| places.get(&it.instruction.id)) {
                Some(place) => drop(moves.insert(entry.id, *place)),
                None => drop(gone.insert(entry.id)),
            }
        }
        moves
    }
}

fn places(function: &Function) -> FxHashMap<Id, (usize, usize)> {
    let blocks = function.blocks.iter().enumerate();
    blocks
        .flat_map(|(at, block)| {
            block.instructions().enumerate().map(move |(offset, it)| (it.id, (at, offset)))
        })
        .collect()
}
