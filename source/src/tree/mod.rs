//! Where the declarations and statements of a file lie, and how to walk its tokens.

mod declaration;
mod items;
mod phrases;

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::brackets::partners;
use crate::liveness::Liveness;
use crate::token::{Kind, Token, Word};

pub type Span = std::ops::Range<usize>;

pub struct Tree {
    pub tokens: Arc<[Token]>,
    partners: Vec<usize>,
    /// In the order in which they start, so each before those inside it.
    pub items: Vec<Item>,
    index: OnceLock<Index>,
    pub liveness: OnceLock<Liveness>,
}

/// A declaration, a member, a statement or a directive. Each place is that of a token.
#[derive(Clone, Debug, Default)]
pub struct Item {
    pub span: Span,
    pub parent: Option<usize>,
    /// The first item after those inside it.
    pub next: usize,
    pub scope: Scope,
    pub role: Role,
    /// The `<` of its last `template <...>`.
    pub template: Option<usize>,
    /// Where it starts after that, and after any `requires`.
    pub start: usize,
    pub name: Option<usize>,
    /// Enumerators, and the declarators after a comma or a class's body.
    pub other_names: Vec<usize>,
    /// The `(` of a function.
    pub parameters: Option<usize>,
    /// Before bases, or a constructor's initialisers.
    pub colon: Option<usize>,
    /// The `{` of its body.
    pub body: Option<usize>,
    /// What follows the `=`, or the type of a simple typedef.
    pub value: Option<Span>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    File,
    Class,
    Block,
    /// The one statement under an `if`, an `else` or a loop.
    Branch,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Or `extern "C" {`.
    Namespace,
    Class,
    Enum,
    Function,
    Alias,
    /// Or a concept.
    Variable,
    Label,
    Directive,
    /// Anything that declares no name.
    #[default]
    Statement,
}

#[derive(Default)]
struct Index {
    mentions: FxHashMap<Word, Vec<usize>>,
    declarations: FxHashMap<Word, Vec<usize>>,
}

impl Tree {
    pub fn of(tokens: Arc<[Token]>) -> Self {
        let (index, liveness) = Default::default();
        let mut tree =
            Self { partners: partners(&tokens), tokens, items: Vec::new(), index, liveness };
        tree.items = items::read(&tree);
        tree
    }

    pub fn all(&self) -> Span {
        0..self.tokens.len()
    }

    /// Empty outside the file.
    pub fn text(&self, at: usize) -> &'static str {
        self.tokens.get(at).map_or("", Token::text)
    }

    pub fn before(&self, at: usize) -> &'static str {
        self.text(at.wrapping_sub(1))
    }

    pub fn kind(&self, at: usize) -> Kind {
        self.tokens.get(at).map_or(Kind::Mark, |it| it.kind)
    }

    pub fn id(&self, at: usize) -> u64 {
        self.tokens.get(at).map_or(0, |it| it.id)
    }

    pub fn word(&self, at: usize) -> Word {
        self.tokens[at].word
    }

    pub fn is_name(&self, at: usize) -> bool {
        self.kind(at) == Kind::Name
    }

    pub fn opens(&self, at: usize, bracket: &str) -> bool {
        self.kind(at) == Kind::Open && self.text(at) == bracket
    }

    pub fn partner(&self, at: usize) -> usize {
        self.partners.get(at).copied().unwrap_or(at)
    }

    /// Past this token, or past all that it opens.
    pub fn after(&self, at: usize) -> usize {
        self.partner(at).max(at) + 1
    }

    /// Past the brackets at this place, if they are of this sort.
    pub fn past(&self, at: usize, bracket: &str) -> usize {
        if self.opens(at, bracket) { self.after(at) } else { at }
    }

    /// The token before this one, or the bracket that it closes.
    pub fn previous(&self, at: usize) -> usize {
        let before = at.wrapping_sub(1);
        self.partner(before).min(before)
    }

    pub fn group(&self, open: usize) -> Span {
        open..self.after(open)
    }

    pub fn inside(&self, open: usize) -> Span {
        open + 1..self.partner(open).max(open + 1)
    }

    /// The tokens of `span` that are in none of its brackets, and the brackets that open.
    pub fn outer(&self, span: Span) -> impl Iterator<Item = usize> + use<'_> {
        let places = std::iter::successors(Some(span.start), |at| Some(self.after(*at)));
        places.take_while(move |at| *at < span.end)
    }

    pub fn find(&self, span: Span, text: &str) -> Option<usize> {
        self.outer(span).find(|at| self.text(*at) == text)
    }

    /// What lies between the commas.
    pub fn elements(&self, span: Span) -> Vec<Span> {
        let (mut start, commas) =
            (span.start, self.outer(span.clone()).filter(|at| self.text(*at) == ","));
        let ending = |end: usize| std::mem::replace(&mut start, end + 1)..end;
        commas.chain([span.end]).map(ending).filter(|it| !it.is_empty()).collect()
    }

    pub fn list(&self, open: usize) -> Vec<Span> {
        self.elements(self.inside(open))
    }

    pub fn children(&self, item: usize) -> impl Iterator<Item = &Item> {
        let end = self.items[item].next;
        let within = move |at: usize| Some(at).filter(|it| *it < end);
        std::iter::successors(within(item + 1), move |at| within(self.items[*at].next))
            .map(|at| &self.items[at])
    }

    /// Where the name at this place is spelled, here included.
    pub fn mentions(&self, name: usize) -> &[usize] {
        self.index().mentions.get(&self.word(name)).map_or(&[], Vec::as_slice)
    }

    /// Those that are within `span`.
    pub fn mentions_in(&self, name: usize, span: &Span) -> &[usize] {
        let all = self.mentions(name);
        let [start, end] = [span.start, span.end].map(|it| all.partition_point(|at| *at < it));
        &all[start..end.max(start)]
    }

    /// The items that have the name at this place.
    pub fn declarations(&self, name: usize) -> impl ExactSizeIterator<Item = &Item> + Clone {
        let found = self.index().declarations.get(&self.word(name));
        found.map_or(&[][..], Vec::as_slice).iter().map(|at| &self.items[*at])
    }

    /// The items that have a name, each with its place.
    pub fn named(&self) -> impl Iterator<Item = (&Item, usize)> {
        self.items.iter().filter_map(|it| Some((it, it.name?)))
    }

    /// Whether it is the first item of its name.
    pub fn is_first(&self, name: usize) -> bool {
        self.declarations(name).next().is_some_and(|it| it.name == Some(name))
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let mut index = Index::default();
            for at in self.all().filter(|at| self.is_name(*at)) {
                index.mentions.entry(self.word(at)).or_default().push(at);
            }
            for (at, item) in self.items.iter().enumerate() {
                let name = item.name.map(|it| self.word(it));
                name.into_iter().for_each(|it| index.declarations.entry(it).or_default().push(at));
            }
            index
        })
    }
}
