//! Edits are data: ranges of tokens, and what takes their place.

use std::cmp::Reverse;
use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::FxBuildHasher;

use crate::headers::Keeping;
use crate::token::{Kind, Token};
use crate::tree::{Span, Tree};

/// Copies inside copies, as of an alias that names another, go no deeper than this.
const DEEPEST_COPY: usize = 32;

/// It holds for one version. Its key tells it again in a later one.
#[derive(Clone, Debug)]
pub struct Edit {
    key: u64,
    pub(crate) change: Change,
    /// A thorough cleanup also removes the declarations that only the removed code used.
    pub(crate) cascades: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Change {
    Splices(Vec<Splice>),
    Format,
    /// Only what follows the last token.
    FormatEnd,
    OpenHeaders(Keeping),
}

#[derive(Clone, Debug)]
pub(crate) struct Splice {
    pub span: Span,
    with: Vec<Piece>,
    /// A comma goes with it, or else the colon before a list that is now empty.
    is_element: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Piece {
    /// Other edits of these tokens hold in the copy too.
    Copy(Span),
    New(Token),
}

impl Piece {
    pub fn word(text: &str) -> Self {
        Self::New(Token::new(text))
    }
}

impl Splice {
    pub fn replace(span: Span, with: impl Into<Vec<Piece>>) -> Self {
        Self { span, with: with.into(), is_element: false }
    }

    pub fn remove(span: Span) -> Self {
        Self::replace(span, [])
    }

    pub fn remove_element(span: Span) -> Self {
        Self { is_element: true, ..Self::remove(span) }
    }
}

impl Hash for Edit {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.key);
    }
}

impl Edit {
    pub(crate) fn whole(change: Change, key: impl Hash) -> Self {
        Self { key: FxBuildHasher.hash_one(key), change, cascades: false }
    }

    /// Once `facts` change, the search takes it for an edit that it has not tried.
    pub(crate) fn given(self, facts: impl Hash) -> Self {
        Self { key: FxBuildHasher.hash_one((self.key, facts)), ..self }
    }

    /// For an edit of many places, which is the same edit while some of those come and go.
    pub(crate) fn known_as(self, key: impl Hash) -> Self {
        Self { key: FxBuildHasher.hash_one(key), ..self }
    }

    /// Leaves what only the removed code used, since the bug may be there.
    pub(crate) fn alone(self) -> Self {
        Self { cascades: false, ..self.given("alone") }
    }

    fn splices(&self) -> &[Splice] {
        if let Change::Splices(splices) = &self.change { splices } else { &[] }
    }

    /// Sorts the edits by where they end, and inner ones before those around them.
    pub(crate) fn place(&self) -> Option<(usize, Reverse<usize>)> {
        self.splices().first().map(|it| (it.span.end, Reverse(it.span.start)))
    }
}

impl Tree {
    pub(crate) fn edit(&self, splices: impl IntoIterator<Item = Splice>) -> Edit {
        let splices = Vec::from_iter(splices.into_iter().filter(|it| !it.span.is_empty()));
        let mut state = FxBuildHasher.build_hasher();
        let ends = |it: &Span| [it.start, it.end.wrapping_sub(1)].map(|at| self.id(at));
        for splice in &splices {
            ends(&splice.span).hash(&mut state);
            for piece in &splice.with {
                match piece {
                    Piece::Copy(span) => ends(span).hash(&mut state),
                    Piece::New(token) => token.word.hash(&mut state),
                }
            }
        }
        Edit { key: state.finish(), change: Change::Splices(splices), cascades: true }
    }

    pub(crate) fn remove(&self, span: Span) -> Edit {
        self.edit([Splice::remove(span)])
    }

    pub(crate) fn remove_element(&self, span: Span) -> Edit {
        self.edit([Splice::remove_element(span)])
    }

    pub(crate) fn replace(&self, span: Span, words: &[&str]) -> Edit {
        self.edit([Splice::replace(span, Vec::from_iter(words.iter().map(|it| Piece::word(it))))])
    }

    pub(crate) fn as_statement(&self, span: Span, part: Span) -> Edit {
        self.edit([Splice::replace(span, [Piece::Copy(part), Piece::word(";")])])
    }

    /// Puts `part` in the place of `span`.
    pub(crate) fn hoist(&self, span: Span, part: Span) -> Edit {
        self.edit([Splice::replace(span, [Piece::Copy(part)])])
    }
}

/// Of splices that overlap, the first or the outer one holds. Edits that explode change nothing.
pub(crate) fn spliced(tokens: &[Token], edits: &[&Edit]) -> Vec<Token> {
    let mut splices: Vec<&Splice> = edits.iter().flat_map(|it| it.splices()).collect();
    splices.sort_by_key(|it| (it.span.start, Reverse(it.span.end)));
    let (out, most) = (Vec::with_capacity(tokens.len()), tokens.len() * 4 + 1024);
    let mut writer = Writer { tokens, splices, active: Vec::new(), out, most, gap: None };
    writer.copy(0..tokens.len(), None);
    if writer.out.len() > most { tokens.to_vec() } else { writer.out }
}

struct Writer<'a> {
    tokens: &'a [Token],
    splices: Vec<&'a Splice>,
    /// The splices whose pieces are being written.
    active: Vec<usize>,
    out: Vec<Token>,
    most: usize,
    /// The length of `out` when an element of a list was last left out.
    gap: Option<usize>,
}

impl Writer<'_> {
    /// Tokens that go to another `site` get new ids.
    fn copy(&mut self, span: Span, site: Option<u64>) {
        let mut at = span.start;
        for index in self.splices.partition_point(|it| it.span.start < at)..self.splices.len() {
            let splice = self.splices[index];
            if splice.span.start >= span.end || self.out.len() > self.most {
                break;
            }
            // An element that was copied whole is no element where it now stands.
            let is_left = splice.is_element && splice.span == span && !self.active.is_empty();
            if splice.span.start < at
                || splice.span.end > span.end
                || is_left
                || self.active.contains(&index)
                || self.active.len() >= DEEPEST_COPY
            {
                continue;
            }
            self.write(at..splice.span.start, site);
            self.active.push(index);
            self.splice(splice, site);
            self.active.pop();
            at = splice.span.end;
        }
        self.write(at..span.end, site);
    }

    fn splice(&mut self, splice: &Splice, site: Option<u64>) {
        let first = self.tokens[splice.span.start];
        let here = site.map_or(first, |it| first.moved_to(it)).id;
        for (number, piece) in (0..).zip(&splice.with) {
            match piece {
                Piece::Copy(part) => {
                    let is_own = splice.span.contains(&part.start) && splice.with.len() == 1;
                    self.copy(
                        part.clone(),
                        if is_own { site } else { Some(here ^ (number << 48)) },
                    );
                }
                // A token that replaces one token takes over its id, so its edits stay known.
                Piece::New(token) if splice.span.len() == 1 && splice.with.len() == 1 => {
                    self.push(Token { id: here, ..*token });
                }
                Piece::New(token) => self.push(Token { id: number, ..*token }.moved_to(here)),
            }
        }
        if splice.is_element {
            self.gap = Some(self.out.len());
        }
    }

    fn write(&mut self, span: Span, site: Option<u64>) {
        for token in self.tokens.get(span).unwrap_or_default() {
            self.push(site.map_or(*token, |it| token.moved_to(it)));
        }
    }

    fn push(&mut self, token: Token) {
        if self.gap.take() == Some(self.out.len()) {
            if token.text() == "," {
                return;
            }
            let ends_list = token.kind == Kind::Close || matches!(token.text(), "{" | ";");
            self.out.pop_if(|last| ends_list && matches!(last.text(), "," | ":"));
        }
        self.out.push(token);
    }
}
