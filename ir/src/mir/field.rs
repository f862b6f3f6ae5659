//! The YAML around a machine function's body, read by its indentation.

use bstr::ByteSlice;
use bytes::Bytes;

use super::{Id, scan};
use crate::cat;

/// `key: value`, or an entry of a list.
#[derive(Clone, Debug)]
pub struct Field {
    pub id: Id,
    /// `-` for an entry.
    pub key: Bytes,
    /// The comments and blank lines before it.
    pub(super) lead: Bytes,
    /// Its lines, without those of its children.
    pub(super) text: Bytes,
    pub children: Vec<Field>,
}

/// Deeper fields stay part of their parent's text.
const DEPTH: usize = 3;

pub(super) fn is_trivia(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start(), [] | [b'#', ..])
}

/// Reads fields up to the trivia that ends `lines`, and returns that too.
pub(super) fn read<'a>(
    text: &Bytes,
    mut lines: &'a [&'a [u8]],
    depth: usize,
    next_id: &mut Id,
) -> (Vec<Field>, &'a [&'a [u8]]) {
    let mut fields = Vec::new();
    loop {
        let (lead, rest) = lines.split_at(scan::count_while(lines, is_trivia));
        let Some((head, below)) = rest.split_first() else { return (fields, lines) };
        let is_entry = |line: &[u8]| line.trim_ascii_start().starts_with(b"-");
        let (level, takes_entries) = (scan::indentation(head), !is_entry(head));
        let belongs = |line: &[u8]| {
            is_trivia(line)
                || scan::indentation(line) > level
                || takes_entries && is_entry(line) && scan::indentation(line) == level
                || matches!(line.trim_ascii_start(), [b']' | b'}', ..])
        };
        let below = &below[..scan::count_while(below, belongs)];
        let length = 1 + below.iter().rposition(|it| !is_trivia(it)).map_or(0, |it| it + 1);
        let (key, value) = match head.split_once_str(":") {
            Some((key, value)) if takes_entries => (text.slice_ref(key.trim_ascii()), value),
            _ => (Bytes::from("-"), *head),
        };
        let own = if is_trivia(value) && depth < DEPTH { 1 } else { length };
        let id = std::mem::replace(next_id, *next_id + 1);
        fields.push(Field {
            id,
            key,
            lead: scan::joined(text, lead),
            text: scan::joined(text, &rest[..own]),
            children: read(text, &rest[own..length], depth + 1, next_id).0,
        });
        lines = &rest[length..];
    }
}

impl Field {
    pub(super) fn print(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.lead);
        out.extend_from_slice(&self.text);
        self.children.iter().for_each(|child| child.print(out));
    }

    /// This field and all inside it.
    pub fn descendants(&self) -> Vec<&Field> {
        [self].into_iter().chain(self.children.iter().flat_map(Field::descendants)).collect()
    }

    /// What follows the key on its line, without quotes.
    pub fn value(&self) -> &[u8] {
        let line = self.text.lines().next().unwrap_or_default();
        unquoted(scan::cut(line.split_once_str(":").unwrap_or_default().1, " #").0)
    }

    /// The keys and values of `- { id: 0, size: 4 }`. Values keep their quotes.
    pub fn pairs(&self) -> Vec<(&[u8], &[u8])> {
        let inside = self.braces().map_or(&[][..], |(_, inside)| inside);
        let pairs = scan::list(inside).filter_map(|pair| pair.split_once_str(":"));
        pairs.map(|(key, value)| (key, value.trim_ascii())).collect()
    }

    fn braces(&self) -> Option<(&[u8], &[u8])> {
        let (before, rest) =
            self.text.split_once_str("{").filter(|it| it.0.trim_ascii() == b"-")?;
        Some((before, rest.rsplit_once_str("}")?.0))
    }

    /// One value of an entry, without quotes. An entry without braces shows only its first.
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        match self.pairs().iter().find(|pair| pair.0 == key.as_bytes()) {
            Some((_, value)) => Some(unquoted(value)),
            None => {
                let first = self.text.split_once_str(":")?.0.trim_ascii().strip_prefix(b"-")?;
                (first.trim_ascii() == key.as_bytes()).then(|| self.value())
            }
        }
    }

    /// Gives each of the `pairs` a new value, or none.
    pub(super) fn rewrite_pairs(&mut self, new: impl Fn(&[u8], &[u8]) -> Option<Bytes>) {
        let (Some((before, _)), pairs) = (self.braces(), self.pairs()) else { return };
        if pairs.iter().any(|(key, value)| new(key, value).is_none_or(|it| it != value)) {
            let pairs =
                pairs.iter().filter_map(|(key, value)| Some(cat!(key, ": ", new(key, value)?)));
            self.text = cat!(before, "{ ", bstr::join(", ", pairs), " }\n");
        }
    }

    pub(super) fn references(&self) -> impl Iterator<Item = &[u8]> {
        scan::references(&self.text).map(|at| &self.text[at])
    }
}

/// Edits each field, children first. One goes when `edit` says so, or with its last child.
pub(super) fn retain(fields: &mut Vec<Field>, edit: &mut impl FnMut(&mut Field) -> bool) {
    fields.retain_mut(|field| {
        let had_children = !field.children.is_empty();
        retain(&mut field.children, edit);
        !(had_children && field.children.is_empty()) && edit(field)
    });
}

fn unquoted(value: &[u8]) -> &[u8] {
    match value.trim_ascii() {
        [b'\'', inside @ .., b'\''] | [b'"', inside @ .., b'"'] => inside,
        plain => plain,
    }
}
