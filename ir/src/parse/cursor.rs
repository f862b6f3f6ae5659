//! Moves over tokens and collects one statement at a time.

use bytes::Bytes;

use crate::lexer::{Kind, Token, line_end, statement_end, tokens};
use crate::{Part, PartKind, Span, Statement, Symbol};

pub(super) struct Parser<'a> {
    text: &'a Bytes,
    tokens: Vec<Token>,
    pub(super) at: usize,
    /// The current statement's first token, and where its text starts. Spans count from there.
    first: usize,
    base: u32,
    pub(super) out: Statement,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a Bytes) -> Self {
        Self::over(text, tokens(text).collect())
    }

    pub(super) fn over(text: &'a Bytes, tokens: Vec<Token>) -> Self {
        Parser { text, tokens, at: 0, first: 0, base: 0, out: Statement::default() }
    }

    fn token(&self, index: usize) -> Token {
        let end = Token { kind: Kind::End, span: Span::empty(self.text.len() as u32) };
        self.tokens.get(index).copied().unwrap_or(end)
    }

    pub(super) fn kind(&self) -> Kind {
        self.kind_after(0)
    }

    pub(super) fn kind_after(&self, skipped: usize) -> Kind {
        self.token(self.at + skipped).kind
    }

    pub(super) fn previous_kind(&self) -> Kind {
        self.token(self.at.wrapping_sub(1)).kind
    }

    pub(super) fn word(&self) -> &'a [u8] {
        self.token(self.at).span.of(self.text)
    }

    pub(super) fn symbol(&self) -> Option<Symbol> {
        Symbol::of_token(self.kind(), self.word())
    }

    /// Consumes one token and gives its span.
    pub(super) fn bump(&mut self) -> Span {
        let start = self.at;
        self.at = (self.at + 1).min(self.tokens.len());
        self.since(start)
    }

    pub(super) fn eat(&mut self, kind: Kind) -> bool {
        let found = self.kind() == kind;
        self.at += usize::from(found);
        found
    }

    pub(super) fn expect(&mut self, kind: Kind) -> Option<()> {
        self.eat(kind).then_some(())
    }

    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        self.word() == word.as_bytes() && self.eat(Kind::Word)
    }

    pub(super) fn expect_word(&mut self, word: &str) -> Option<()> {
        self.eat_word(word).then_some(())
    }

    /// Consumes one token, or everything up to the match of an opening bracket.
    pub(super) fn skip(&mut self) {
        let mut depth = 0usize;
        while self.kind() != Kind::End {
            let kind = self.kind();
            self.at += 1;
            depth = kind.nested(depth);
            if depth == 0 {
                break;
            }
        }
    }

    /// Consumes one element of a bracketed list.
    pub(super) fn skip_element(&mut self) {
        while !matches!(self.kind(), Kind::Comma | Kind::End) && !self.kind().closes() {
            self.skip();
        }
    }

    /// Parses `element`s with commas between them, up to and including `close`.
    pub(super) fn list(
        &mut self,
        close: Kind,
        mut element: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        while !self.eat(close) {
            element(self)?;
            (self.eat(Kind::Comma) || self.kind() == close).then_some(())?;
        }
        Some(())
    }

    pub(super) fn starts_line(&self) -> bool {
        line_end(self.gap_before(self.at).of(self.text)).is_some()
    }

    fn gap_before(&self, index: usize) -> Span {
        let start = index.checked_sub(1).map_or(0, |before| self.token(before).span.end);
        Span::new(start, self.token(index).span.start)
    }

    /// The span of the tokens consumed since `start`.
    pub(super) fn since(&self, start: usize) -> Span {
        let end = self.gap_before(self.at).start.max(self.base);
        let begin = if start < self.at { self.token(start).span.start } else { end };
        Span::new(begin - self.base, end - self.base)
    }

    pub(super) fn text_since(&self, start: usize) -> &'a [u8] {
        self.since(start).shifted(self.base).of(self.text)
    }

    /// Records the tokens consumed since `start`, which may begin with a comma, as a part.
    pub(super) fn part(&mut self, kind: PartKind, start: usize) {
        let span = self.since(start + usize::from(self.token(start).kind == Kind::Comma));
        let removal = if kind == PartKind::Field || kind == PartKind::Bundle {
            span
        } else if start == self.first {
            Span::new(span.start, self.token(self.at).span.start - self.base)
        } else {
            Span::new(self.gap_before(start).start - self.base, span.end)
        };
        self.out.parts.push(Part { kind, span, removal });
    }

    /// Forgets what was collected since the statement began.
    pub(super) fn restart(&mut self) {
        self.at = self.first;
        self.out = Statement::default();
    }

    /// Ends the statement after the last token consumed, and starts the next.
    pub(super) fn finish(&mut self) -> Statement {
        let mut statement = std::mem::take(&mut self.out);
        statement.span = self.since(self.first);
        for token in &self.tokens[self.first..self.at] {
            let span = Span::new(token.span.start - self.base, token.span.end - self.base);
            if statement.name != Some(span) {
                let symbol = Symbol::of_token(token.kind, token.span.of(self.text));
                statement.references.extend(symbol.map(|symbol| (span, symbol)));
            }
        }
        let end = statement_end(self.text, self.gap_before(self.at)).max(self.base);
        statement.text = self.text.slice(self.base as usize..end as usize);
        (self.first, self.base) = (self.at, end);
        statement
    }

    /// Like `finish`, but the statement owns all the text that is left.
    pub(super) fn finish_all(&mut self) -> Statement {
        let text = self.rest();
        self.at = self.tokens.len();
        Statement { text, ..self.finish() }
    }

    /// The tokens of the current statement so far, with their text.
    pub(super) fn consumed(&self) -> impl Iterator<Item = (Kind, &'a [u8])> {
        let text = self.text;
        self.tokens[self.first..self.at].iter().map(move |token| (token.kind, token.span.of(text)))
    }

    pub(super) fn rest(&self) -> Bytes {
        self.text.slice(self.base as usize..)
    }
}
