//! Types, attributes and locations stay text, since each dialect spells its own.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use crate::scan::string_end;

/// Cheap to clone. Each character stands for one byte of the file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Text(Arc<Weighed>);

#[derive(PartialEq, Eq, Hash)]
struct Weighed {
    text: Box<str>,
    weight: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Token {
    String,
    /// `@name` or `@"name"`.
    Symbol,
    /// `#name` or `!name`: an alias, or the start of a dialect's attribute or type.
    Alias,
    Word,
    /// Begins with a digit, so `4x8xf32` is one.
    Number,
    Punctuation,
}

impl Text {
    /// How much there is to read. The length of a name does not count, so renaming is free.
    pub(crate) fn weight(&self) -> usize {
        self.0.weight
    }

    /// Equal for clones, so that work on a text that many operations share is done once.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }
}

impl<T: Into<Box<str>>> From<T> for Text {
    fn from(text: T) -> Self {
        let text = text.into();
        let weight = tokens(&text).map(|(token, at)| weigh(token, &text[at])).sum();
        Self(Arc::new(Weighed { text, weight }))
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0.text
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

fn weigh(token: Token, text: &str) -> usize {
    let bits = |digits: &str| digits.parse::<u64>().map_or(64, |it| 64 - it.leading_zeros());
    let numbers = || text.split(|c: char| !c.is_ascii_digit()).filter(|it| !it.is_empty());
    1 + match token {
        Token::String if text.starts_with("\"0x") => {
            text.bytes().filter(|it| *it != b'0').count() + 1
        }
        Token::String => text.len() / 16,
        // It stands for data, so any constant is less.
        Token::Word if text == "dense_resource" => 8,
        // In `?x4xf32`, the sizes after the first are in a word.
        Token::Word if !text.starts_with('x') => 0,
        Token::Number | Token::Word => numbers().map(|it| bits(it) as usize).sum(),
        _ => 0,
    }
}

pub(crate) fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.')
}

pub(crate) fn tokens(text: &str) -> impl Iterator<Item = (Token, Range<usize>)> {
    let (bytes, mut end) = (text.as_bytes(), 0);
    let word_end = |at: usize| at + bytes[at..].iter().take_while(|it| is_in_word(**it)).count();
    let string_end = |at| string_end(bytes, at).unwrap_or(bytes.len());
    std::iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(|it| !it.is_ascii_whitespace())?;
        let token;
        (token, end) = match bytes[start..] {
            [b'"', ..] => (Token::String, string_end(start)),
            [b'@', b'"', ..] => (Token::Symbol, string_end(start + 1)),
            [b'@', ..] => (Token::Symbol, word_end(start + 1)),
            [b'#' | b'!', ..] => (Token::Alias, word_end(start + 1)),
            [b'0'..=b'9', ..] => match bytes[word_end(start) - 1..] {
                [b'e' | b'E', b'+' | b'-', ..] => (Token::Number, word_end(word_end(start) + 1)),
                _ => (Token::Number, word_end(start)),
            },
            [first, ..] if is_in_word(first) => (Token::Word, word_end(start)),
            _ => (Token::Punctuation, start + text[start..].chars().next()?.len_utf8()),
        };
        Some((token, start..end))
    })
}

/// The symbols that `text` refers to, without `@` and quotes.
pub(crate) fn symbols_in(text: &str) -> impl Iterator<Item = &str> {
    let symbols = tokens(if text.contains('@') { text } else { "" });
    symbols.filter(|it| it.0 == Token::Symbol).map(|(_, at)| unquoted(&text[at][1..]))
}

pub(crate) fn unquoted(text: &str) -> &str {
    text.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(text)
}

/// Where the static sizes of shaped types are: `4` and `8` in `vector<4x?x[8]xf32>`.
pub(crate) fn dimensions(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for (_, open) in tokens(text).filter(|(_, at)| &text[at.clone()] == "<") {
        let mut at = open.end;
        loop {
            let start = at + usize::from(text[at..].starts_with(['[', '?']));
            let end = start + text[start..].bytes().take_while(u8::is_ascii_digit).count();
            let is_hexadecimal = &text[start..end] == "0";
            let cross = ["x", "]x", " x "].into_iter().find(|it| text[end..].starts_with(it));
            let Some(cross) = cross.filter(|_| end > at && !is_hexadecimal) else { break };
            found.extend((end > start).then_some(start..end));
            at = end + cross.len();
        }
    }
    found
}

/// `text` with each of the ranges, which are in order, replaced.
pub(crate) fn spliced<T: AsRef<str>>(
    text: &str,
    changes: impl IntoIterator<Item = (Range<usize>, T)>,
) -> String {
    let (mut result, mut done) = (String::new(), 0);
    for (at, new) in changes {
        result.extend([&text[done..at.start], new.as_ref()]);
        done = at.end;
    }
    result + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sizes_are_dimensions() {
        let text =
            "dense<0x7F> : vector<4x?x[8]xf32>, \"<3x\", !llvm.array<16 x i8>, array<i32: 2>";
        assert_eq!(
            Vec::from_iter(dimensions(text).into_iter().map(|at| &text[at])),
            ["4", "8", "16"]
        );
    }

    #[test]
    fn smaller_numbers_weigh_less_and_names_the_same() {
        let weight = |text: &str| Text::from(text).weight();
        assert!(weight("tensor<?x2xf32>") < weight("tensor<?x8xf32>"));
        assert!(weight("0.0 : f32") < weight("2.500000e-01 : f32"));
        assert_eq!(weight("@f0"), weight("@a_long_name"));
    }
}
