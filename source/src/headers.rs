//! Keeps the text of headers apart from the user's own code.
//!
//! Headers are nearly all of a preprocessed file. While they stay the same, a compiler can parse
//! them once. When the code after them is small, most of them can go in one step.

use memchr::memmem;
use reducers::Document;

use crate::anonymous::anonymous;
use crate::edit::spliced;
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
    let (unit, end, _) = with_end_of_headers(&Unit::whole(preprocessed).formatted(), forced);
    printed(&unit, end)
}

/// Like [`tidy`], without the names and strings that are the user's own.
pub fn tidy_anonymous(preprocessed: &[u8], forced: Forced) -> Vec<u8> {
    let (unit, end, is_public) =
        with_end_of_headers(&Unit::whole(preprocessed).formatted(), forced);
    printed(&unit.with_tokens(anonymous(unit.tree(), &is_public)), end)
}

/// Without what the code after the headers cannot reach in them.
pub fn pruned(text: &[u8]) -> Vec<u8> {
    match split_headers(text) {
        Some(_) => Unit::read(text).with_open_headers(Keeping::Reachable).print(),
        None => text.to_vec(),
    }
}

fn printed(unit: &Unit, end: Option<usize>) -> Vec<u8> {
    let Some(end) = end else { return unit.print() };
    let [headers, own] = [&unit.tokens[..end], &unit.tokens[end..]];
    let [headers, own] = [headers, own].map(|it| unit.with_tokens(it).print());
    [&headers, END_OF_HEADERS.as_bytes(), &own].concat()
}

/// A preprocessor's output as it is, but for that line.
pub fn divided(preprocessed: &[u8]) -> Vec<u8> {
    let (unit, end, _) = with_end_of_headers(&Unit::whole(preprocessed), Forced::Kept);
    let Some(last) = end.map(|it| unit.tokens[it - 1]) else { return preprocessed.to_vec() };
    let end = lex::offset(&last) + last.text().chars().count();
    let (headers, own) = preprocessed.split_at(end.min(preprocessed.len()));
    [headers, b"\n", END_OF_HEADERS.as_bytes(), own].concat()
}

/// The unit without its line markers, how many tokens of that are headers, and which are public.
fn with_end_of_headers(unit: &Unit, forced: Forced) -> (Unit, Option<usize>, Vec<bool>) {
    let (tokens, mut is_own, mut is_public) = without_markers(unit.tree(), forced);
    let unit = unit.with_tokens(tokens);
    let tree = unit.tree();
    let outermost = || tree.items.iter().filter(|it| it.parent.is_none());
    if is_own.iter().all(|it| *it) {
        let last = outermost().rfind(|it| is_of_library(tree, it));
        is_own[..last.map_or(0, |it| it.span.end)].fill(false);
        is_public = is_own.iter().map(|it| !it).collect();
    }
    let count = |flags: &[bool]| flags.iter().filter(|it| **it).count();
    let (allowed, mut early, mut end) = (count(&is_own) / EARLY_SHARE, 0, 0);
    for item in outermost() {
        early += count(&is_own[item.span.clone()]);
        if early <= allowed && !is_own[item.span.start] {
            end = item.span.end;
        }
    }
    (unit, (end >= FEWEST_TOKENS).then_some(end), is_public)
}

/// Also says which tokens are of the main file, and which of a system header. In `# 1 "a.h" 1 3`, the
/// flag 1 enters a file, 2 would return to one, and 3 marks a system header.
fn without_markers(tree: &Tree, forced: Forced) -> (Vec<Token>, Vec<bool>, Vec<bool>) {
    let (mut tokens, mut is_own, mut files) = (Vec::new(), Vec::new(), Vec::new());
    let (mut at, mut is_public, mut in_system) = (0, Vec::new(), false);
    while let Some(token) = tree.tokens.get(at) {
        if tree.opens(at, "#") && tree.kind(at + 1) == Kind::Literal {
            match tree.text(at + 3) {
                "1" => files.push(tree.text(at + 2)),
                "2" => _ = files.pop(),
                _ => {}
            }
            in_system = (at + 3..tree.partner(at)).any(|it| tree.text(it) == "3");
            at = tree.partner(at);
        } else if forced == Forced::Kept || files.first() != Some(&"\"<built-in>\"") {
            tokens.push(*token);
            is_own.push(files.is_empty());
            is_public.push(in_system);
        }
        at += 1;
    }
    (tokens, is_own, is_public)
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
        let mut headers = Self::whole(text);
        if keeping != Keeping::All {
            headers =
                headers.with_tokens(without_markers(headers.tree(), Forced::Kept).0).formatted();
        }
        let edits = (keeping == Keeping::Interface).then(|| bodies::of_run_time(headers.tree()));
        let mut tokens = spliced(&headers.tokens, &Vec::from_iter(edits.iter().flatten()));
        tokens.iter_mut().for_each(|it| it.id = it.moved_to(OF_HEADERS).id);
        let own = tokens.len();
        tokens.extend_from_slice(&self.tokens);
        let mut whole = headers.with_tokens(tokens);
        whole.end = self.end.or(headers.end);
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
