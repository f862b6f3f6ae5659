//! The reader's place in the file, and the smallest things that it reads.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::ReadError;
use crate::scan::{group_end, string_end};
use crate::text::{Text, is_in_word};

pub(super) type Read<T> = Result<T, ReadError>;

pub(super) struct Cursor<'a> {
    source: &'a str,
    at: usize,
    /// What lies before each text so far.
    gaps: Vec<Range<usize>>,
    last_text_end: usize,
    texts: FxHashMap<&'a str, Text>,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, at: 0, gaps: Vec::new(), last_text_end: 0, texts: FxHashMap::default() }
    }

    pub fn into_gaps(mut self) -> Vec<Range<usize>> {
        self.gaps.push(self.last_text_end..self.source.len());
        self.gaps
    }

    pub fn line(&self) -> usize {
        1 + self.bytes()[..self.at].iter().filter(|it| **it == b'\n').count()
    }

    pub fn error(&self, expected: &'static str) -> ReadError {
        ReadError::Syntax { line: self.line(), expected }
    }

    fn bytes(&self) -> &'a [u8] {
        self.source.as_bytes()
    }

    /// What follows any blanks and comments.
    pub fn rest(&mut self) -> &'a str {
        let mut rest = self.source[self.at..].trim_ascii_start();
        while rest.starts_with("//") {
            rest = rest[rest.find('\n').unwrap_or(rest.len())..].trim_ascii_start();
        }
        self.at = self.source.len() - rest.len();
        rest
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let is_next = self.rest().starts_with(token);
        self.at += if is_next { token.len() } else { 0 };
        is_next
    }

    pub fn expect(&mut self, token: &'static str) -> Read<()> {
        if self.eat(token) { Ok(()) } else { Err(self.error(token)) }
    }

    /// Whether a list has another item after `count` of them. If not, this reads `close`.
    pub fn has_item(&mut self, count: usize, close: &'static str) -> Read<bool> {
        if self.eat(close) {
            return Ok(false);
        }
        if count > 0 && !self.eat(",") { Err(self.error(close)) } else { Ok(true) }
    }

    pub fn list<T>(
        &mut self,
        close: &'static str,
        mut item: impl FnMut(&mut Self) -> Read<T>,
    ) -> Read<Vec<T>> {
        let mut items = Vec::new();
        while self.has_item(items.len(), close)? {
            items.push(item(self)?);
        }
        items.shrink_to_fit();
        Ok(items)
    }

    /// A word or a string, after any `%`, `^`, `#` or `!`.
    pub fn name(&mut self) -> Read<&'a str> {
        let rest = self.rest();
        let start = usize::from(rest.starts_with(['%', '^', '#', '!']));
        let word = rest.bytes().skip(start).take_while(|it| is_in_word(*it) || *it == b'-').count();
        let end = match word {
            0 if rest.starts_with('"') => string_end(rest.as_bytes(), 0),
            0 => None,
            _ => Some(start + word),
        };
        let end = end.ok_or_else(|| self.error("a name"))?;
        self.at += end;
        Ok(&rest[..end])
    }

    pub fn number(&mut self) -> Read<u32> {
        self.name()?.parse().map_err(|_| self.error("a number"))
    }

    /// Makes a text of what `read` passes over.
    pub fn text<T>(&mut self, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<Text> {
        self.rest();
        let start = self.at;
        read(self)?;
        Ok(self.note(start..start + self.source[start..self.at].trim_ascii_end().len()))
    }

    /// What a string holds.
    pub fn quoted_text(&mut self) -> Read<Text> {
        if !self.rest().starts_with('"') {
            return Err(self.error("an operation in the generic form"));
        }
        let length = self.name()?.len();
        Ok(self.note(self.at - length + 1..self.at - 1))
    }

    fn note(&mut self, at: Range<usize>) -> Text {
        self.gaps.push(self.last_text_end..at.start);
        self.last_text_end = at.end;
        let text = &self.source[at];
        self.texts.entry(text).or_insert_with(|| text.into()).clone()
    }

    fn skip_group(&mut self) -> Read<()> {
        self.at =
            group_end(self.bytes(), self.at).ok_or_else(|| self.error("a closing bracket"))?;
        // A character that stands for a high byte is two bytes here.
        self.at = self.source.ceil_char_boundary(self.at);
        Ok(())
    }

    pub fn ty(&mut self) -> Read<Text> {
        self.text(|this| {
            if this.rest().starts_with('(') {
                this.skip_group()?;
                this.expect("->")?;
                if this.rest().starts_with('(') {
                    return this.skip_group();
                }
            }
            this.name()?;
            if this.source[this.at..].starts_with('<') { this.skip_group() } else { Ok(()) }
        })
    }

    /// An attribute, up to one of `ends` or a comment.
    pub fn value(&mut self, ends: &[char]) -> Read<Text> {
        let value = self.text(|this| {
            let is_end = |it: &str| it.is_empty() || it.starts_with(ends) || it.starts_with("//");
            while !is_end(&this.source[this.at..]) {
                this.skip_group()?;
            }
            Ok(())
        })?;
        if value.is_empty() { Err(self.error("an attribute")) } else { Ok(value) }
    }

    pub fn location(&mut self) -> Read<Option<Text>> {
        let is_next = self.rest().starts_with("loc(");
        let location = |this: &mut Self| this.expect("loc").and_then(|()| this.skip_group());
        is_next.then(|| self.text(location)).transpose()
    }
}
