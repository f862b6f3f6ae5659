//! Keeps the text of headers apart from the user's own code.
//!
//! Headers are nearly all of a preprocessed file. While they stay the same, a compiler can parse
//! them once. When the code after them is small, most of them can go in one step.

use memchr::memmem;
use reducers::Document;

use crate::edit::{Edit, spliced};
use crate::reduce::bodies;
use crate::token::{Kind, Token};
use crate::tree::{Item, Role, Tree};
use crate::unit::Unit;
use crate::{lex, liveness};

pub(crate) const END_OF_HEADERS: &str = "// The headers end here.\n";
/// Fewer tokens than this are parsed as quickly as they are loaded.
const FEWEST_TOKENS: usize = 2000;
/// This share of the user's code may come before the last header.
const EARLY_SHARE: usize = 5;

pub(crate) struct Headers {
    pub text: Box<[u8]>,
    pub tokens: usize,
}

/// What is left of headers once they are open to edits.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub(crate) enum Keeping {
    /// What the user's code needs, if functions are only declared.
    Interface,
    Reachable,
    All,
}

/// What to do with the text that a flag such as `-include` brought in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Forced {
    Kept,
    Dropped,
}

/// The headers and the rest, of a text that [`tidy`] has divided.
pub fn split_headers(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let at =
        memmem::find(text, END_OF_HEADERS.as_bytes()).filter(|it| text[..*it].ends_with(b"\n"))?;
    Some((&text[..at], &text[at + END_OF_HEADERS.len()..]))
}

/// Whether any directive reads another file.
pub fn has_includes(text: &[u8]) -> bool {
    lex::lex(text).0.array_windows().any(|[hash, word]| {
        hash.kind == Kind::Open
            && hash.text() == "#"
            && matches!(word.text(), "include" | "include_next" | "import" | "embed")
    })
}

/// A preprocessor's output in our layout, with no line markers, and with a line after the headers.
pub fn tidy(preprocessed: &[u8], forced: Forced) -> Vec<u8> {
    let unit = Unit::whole(preprocessed).formatted();
    let (tokens, mut is_own) = without_markers(unit.tree(), forced);
    let unit = unit.with_tokens(tokens);
    let tree = unit.tree();
    let outermost = || tree.items.iter().filter(|it| it.parent.is_none());
    if is_own.iter().all(|it| *it) {
        let last = outermost().rfind(|it| is_of_library(tree, it));
        is_own[..last.map_or(0, |it| it.span.end)].fill(false);
    }
    let count = |flags: &[bool]| flags.iter().filter(|it| **it).count();
    let (allowed, mut early, mut end) = (count(&is_own) / EARLY_SHARE, 0, 0);
    for item in outermost() {
        early += count(&is_own[item.span.clone()]);
        if early <= allowed && !is_own[item.span.start] {
            end = item.span.end;
        }
    }
    if end < FEWEST_TOKENS {
        return unit.print();
    }
    let [headers, own] = [&tree.tokens[..end], &tree.tokens[end..]];
    let [headers, own] = [headers, own].map(|it| unit.with_tokens(it).print());
    [&headers, END_OF_HEADERS.as_bytes(), &own].concat()
}

/// Also says which tokens are of the main file. In `# 1 "a.h" 1`, the flag 1 enters and 2 returns.
fn without_markers(tree: &Tree, forced: Forced) -> (Vec<Token>, Vec<bool>) {
    let (mut tokens, mut is_own, mut files) = (Vec::new(), Vec::new(), Vec::new());
    let mut at = 0;
    while let Some(token) = tree.tokens.get(at) {
        if tree.opens(at, "#") && tree.kind(at + 1) == Kind::Literal {
            match tree.text(at + 3) {
                "1" => files.push(tree.text(at + 2)),
                "2" => _ = files.pop(),
                _ => {}
            }
            at = tree.partner(at);
        } else if forced == Forced::Kept || files.first() != Some(&"\"<built-in>\"") {
            tokens.push(*token);
            is_own.push(files.is_empty());
        }
        at += 1;
    }
    (tokens, is_own)
}

/// With no line markers to go by, a library is known by its reserved names.
fn is_of_library(tree: &Tree, item: &Item) -> bool {
    let names = Vec::from_iter(item.span.clone().filter(|at| tree.is_name(*at)));
    let is_reserved = |at: &&usize| {
        matches!(tree.text(**at).as_bytes(), [b'_', b'_' | b'A'..=b'Z', ..])
            && !tree.text(**at).starts_with("__builtin")
    };
    names.iter().filter(is_reserved).count() * 3 > names.len()
}

impl Unit {
    pub(crate) fn with_open_headers(&self, keeping: Keeping) -> Self {
        const OF_HEADERS: u64 = u64::MAX;
        let text = self.headers.as_ref().map_or(&[][..], |it| &it.text);
        let headers = Self::whole(text).formatted();
        let without_bodies = bodies::of_run_time(headers.tree());
        let edits = without_bodies.iter().filter(|_| keeping == Keeping::Interface);
        let mut tokens = spliced(&headers.tokens, &edits.collect::<Vec<&Edit>>());
        tokens.iter_mut().for_each(|it| it.id = it.moved_to(OF_HEADERS).id);
        let own = tokens.len();
        tokens.extend_from_slice(&self.tokens);
        let mut whole = headers.with_tokens(tokens);
        whole.end = self.end;
        // A pragma or a `using namespace` has no name by which it could be reached.
        let is_root = |item: &Item| {
            item.span.start >= own
                || item.role == Role::Directive
                || item.name.is_none() && whole.tree().text(item.start) == "using"
        };
        (keeping != Keeping::All)
            .then(|| liveness::keeping(&whole, is_root))
            .flatten()
            .unwrap_or(whole)
    }
}
