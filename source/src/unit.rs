//! A source file, as the search sees it.

use std::sync::{Arc, OnceLock};

use ir::Cleanup;
use reducers::{Counts, Document, Reducer};

use crate::edit::{Change, Edit, spliced};
use crate::headers::{END_OF_HEADERS, Headers, split_headers};
use crate::lex::lex;
use crate::token::{Kind, Token, Word};
use crate::tree::{Role, Tree};
use crate::{layout, liveness, reduce};

/// Words that only C++11 and later have.
const MODERN: [&str; 4] = ["constexpr", "decltype", "nullptr", "noexcept"];

pub struct Unit {
    /// They stay as they are, and are not even read, while the user's own code shrinks.
    pub(crate) headers: Option<Arc<Headers>>,
    pub(crate) tokens: Arc<[Token]>,
    /// What follows the last token, unless that is left to the layout.
    pub(crate) end: Option<Word>,
    joins_angles: bool,
    tree: OnceLock<Tree>,
}

/// Opening the headers and inlining a macro are gains, though they remove no token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    has_headers: bool,
    macros: usize,
    tokens: usize,
    /// A name is dearer than a keyword, and `int` and `0` are free.
    cost: usize,
}

impl Unit {
    /// Any bytes are a source.
    pub fn read(text: &[u8]) -> Self {
        let Some((headers, own)) = split_headers(text) else { return Self::whole(text) };
        let headers = Headers { text: headers.into(), tokens: lex(headers).0.len() };
        Self { headers: Some(headers.into()), ..Self::whole(own) }
    }

    pub(crate) fn whole(text: &[u8]) -> Self {
        let (tokens, end) = lex(text);
        let closes_two = |[a, b]: &[Token; 2]| {
            [a, b].iter().all(|it| it.kind == Kind::Close && it.text() == ">")
                && b.before.is_some_and(|it| it.text().is_empty())
        };
        let joins_angles = tokens.array_windows().any(closes_two)
            || tokens.iter().any(|it| MODERN.contains(&it.text()));
        let (tokens, end) = (tokens.into(), Some(end));
        Self { headers: None, tokens, end, joins_angles, tree: OnceLock::new() }
    }

    pub(crate) fn tree(&self) -> &Tree {
        self.tree.get_or_init(|| Tree::of(self.tokens.clone()))
    }

    pub(crate) fn with_tokens(&self, tokens: impl Into<Arc<[Token]>>) -> Self {
        Self {
            headers: self.headers.clone(),
            tokens: tokens.into(),
            tree: OnceLock::new(),
            ..*self
        }
    }

    /// Without comments, and in our own layout.
    pub(crate) fn formatted(&self) -> Self {
        let mut tokens = self.tokens.to_vec();
        layout::forget(&mut tokens);
        Self { end: None, ..self.with_tokens(tokens) }
    }

    fn token_count(&self) -> usize {
        self.tokens.len() + self.headers.as_ref().map_or(0, |it| it.tokens)
    }
}

impl Document for Unit {
    type Edit = Edit;
    type Size = Size;

    const REDUCERS: &'static [Reducer<Self>] = reduce::ALL;

    fn apply(&self, edits: &[&Edit], cleanup: Cleanup) -> Self {
        match edits.first().map(|it| &it.change) {
            Some(Change::Format) => return self.formatted(),
            Some(Change::OpenHeaders(keeping)) => return self.with_open_headers(*keeping),
            _ => {}
        }
        let mut edited = self.with_tokens(spliced(&self.tokens, edits));
        edited.end.take_if(|_| edits.iter().any(|it| matches!(it.change, Change::FormatEnd)));
        match cleanup == Cleanup::Thorough && edits.iter().any(|it| it.cascades) {
            true => liveness::without_orphans(self.tree(), edited),
            false => edited,
        }
    }

    fn print(&self) -> Vec<u8> {
        let mut out = Vec::new();
        if let Some(headers) = &self.headers {
            out = [&headers.text, END_OF_HEADERS.as_bytes()].concat();
        }
        layout::print(&self.tokens, self.joins_angles, &mut out);
        match self.end {
            Some(end) => end.write(&mut out),
            None => out.extend(out.last().is_some_and(|it| *it != b'\n').then_some(b'\n')),
        }
        out
    }

    fn size(&self) -> Size {
        let cost = |token: &Token| match (token.kind, token.text()) {
            (_, "int" | "0" | "struct") => 0,
            (_, "1" | "class" | "void") => 1,
            (Kind::Name, _) => 8,
            (Kind::Literal | Kind::Unclosed, text) => {
                2 + text.bytes().map(|it| if it == b'a' { 1 } else { 2 }).sum::<usize>()
            }
            _ => 2,
        };
        let defines = |[a, b]: &&[Token; 2]| a.text() == "#" && b.text() == "define";
        Size {
            has_headers: self.headers.is_some(),
            macros: self.tokens.array_windows().filter(defines).count(),
            tokens: self.tokens.len(),
            cost: self.tokens.iter().map(cost).sum(),
        }
    }

    /// Tokens stand for instructions.
    fn counts(&self) -> Counts {
        let items = self.tree().items.iter();
        let functions = items.filter(|it| it.role == Role::Function && it.body.is_some()).count();
        Counts { functions, instructions: self.token_count(), bytes: self.print().len() }
    }
}
