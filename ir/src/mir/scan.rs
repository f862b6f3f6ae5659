//! Finds lines, separators and references in MIR text.

use std::ops::Range;

use bstr::ByteSlice;
use bytes::Bytes;

use crate::symbol::decimal;

pub(super) fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.lines_with_terminator().collect()
}

pub(super) fn count_while(lines: &[&[u8]], holds: impl Fn(&[u8]) -> bool) -> usize {
    lines.iter().take_while(|line| holds(line)).count()
}

/// Neighbouring lines of `text` as one piece.
pub(super) fn joined(text: &Bytes, lines: &[&[u8]]) -> Bytes {
    let Some(first) = lines.first() else { return Bytes::new() };
    let start = first.as_ptr().addr() - text.as_ptr().addr();
    text.slice(start..start + lines.iter().map(|line| line.len()).sum::<usize>())
}

pub(super) fn indentation(line: &[u8]) -> usize {
    line.iter().take_while(|byte| **byte == b' ').count()
}

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_$.".contains(&byte)
}

/// The number that `text` starts with, and what follows it.
pub(super) fn number(text: &[u8]) -> Option<(u32, &[u8])> {
    let (digits, rest) = text.split_at(text.iter().take_while(|it| it.is_ascii_digit()).count());
    Some((decimal(digits)?.try_into().ok()?, rest))
}

/// The positions of the bytes outside brackets, quotes and `/* */`.
pub(super) fn outermost(text: &[u8]) -> impl Iterator<Item = usize> {
    let (mut next, mut depth) = (0, 0usize);
    std::iter::from_fn(move || {
        loop {
            let (at, byte) = (next, *text.get(next)?);
            next += 1;
            let past =
                |end: &[u8]| text[next..].find(end).map_or(text.len(), |it| next + it + end.len());
            match byte {
                b'"' | b'`' | b'\'' => next = past(&[byte]),
                b'/' if text.get(next) == Some(&b'*') => next = past(b"*/"),
                b'(' | b'[' | b'<' => depth += 1,
                b')' | b']' | b'>' => depth = depth.saturating_sub(1),
                _ if depth == 0 => return Some(at),
                _ => {}
            }
        }
    })
}

/// Splits at the first outermost `separator`. Without one, the second half is empty.
pub(super) fn cut<'a>(text: &'a [u8], separator: &str) -> (&'a [u8], &'a [u8]) {
    match outermost(text).find(|at| text[*at..].starts_with(separator.as_bytes())) {
        Some(at) => (&text[..at], &text[at + separator.len()..]),
        None => (text, &[]),
    }
}

/// The trimmed pieces between outermost commas.
pub(super) fn list(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends = outermost(text).filter(|at| text[*at] == b',').chain([text.len()]);
    let mut start = 0;
    ends.map(move |end| text[std::mem::replace(&mut start, end + 1)..end].trim_ascii())
        .filter(|piece| !piece.is_empty())
}

/// Each `%name`, `@name` and `!name`, with a quoted ending if it has one.
pub(super) fn references(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + memchr::memchr3(b'%', b'@', b'!', &text[end..])?;
        end = start + 1 + text[start + 1..].iter().take_while(|it| is_name_byte(**it)).count();
        if let [b'.' | b'@', b'"', rest @ ..] = &text[end - 1..] {
            end = rest.find_byte(b'"').map_or(text.len(), |it| end + it + 2);
        }
        Some(start..end)
    })
}

/// `text` with the references that `new` replaces, if there are any.
pub(super) fn replaced(text: &[u8], new: impl Fn(&[u8]) -> Option<Bytes>) -> Option<Bytes> {
    let (mut out, mut copied) = (Vec::new(), 0);
    for at in references(text) {
        if let Some(new) = new(&text[at.clone()]) {
            out.extend_from_slice(&text[copied..at.start]);
            out.extend_from_slice(&new);
            copied = at.end;
        }
    }
    (copied > 0).then(|| [&out, &text[copied..]].concat().into())
}

/// `%stack.0.name` and `%bb.0.name` without the name, which is that of an IR value.
pub(super) fn unnamed(reference: &[u8]) -> &[u8] {
    let rest = reference.split_once_str(".").and_then(|(_, rest)| number(rest));
    &reference[..reference.len() - rest.map_or(0, |(_, rest)| rest.len())]
}

pub(super) fn block_number(reference: &[u8]) -> Option<u32> {
    Some(number(reference.strip_prefix(b"%bb.")?)?.0)
}
