//! Takes the user's names and strings out in one step, for a report that is cut short.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::token::{Kind, Token, Word};
use crate::tree::Tree;

/// The attributes and pragmas whose string is the user's own text.
const FREE_TEXT: &str = "annotate section deprecated unavailable warning error nodiscard abi_tag \
    message comment";
const ASM: [&str; 3] = ["asm", "__asm", "__asm__"];

/// Renames what no system header mentions, and blanks strings. Other attributes and pragmas, and
/// reserved names, mean something to the compiler, and wait for the search.
pub fn anonymous(tree: &Tree, is_public: &[bool]) -> Vec<Token> {
    let mut is_kept = is_public.to_vec();
    for at in tree.all() {
        let end = tree.attribute_end(at).or(tree.opens(at, "#").then(|| tree.after(at)));
        end.into_iter().for_each(|end| is_kept[at..end].fill(true));
    }
    let asm = asm_strings(tree);
    let known = tree.all().filter(|at| is_public[*at]).map(|at| tree.word(at));
    let declared = tree.items.iter().flat_map(|it| it.name.iter().chain(&it.other_names));
    let declared: FxHashSet<Word> = declared.map(|at| tree.word(*at)).collect();
    let special = tree.all().filter(|at| is_kept[*at] && !declared.contains(&tree.word(*at)));
    let kept: FxHashSet<Word> = known.chain(special.map(|at| tree.word(at))).collect();
    let (mut names, mut tokens) = (FxHashMap::default(), tree.tokens.to_vec());
    for (at, token) in tokens.iter_mut().enumerate() {
        let (text, count) = (token.text(), names.len());
        let is_own = !text.starts_with("__") && declared.contains(&token.word);
        let is_reserved =
            text.starts_with('_') && !is_own || matches!(text, "main" | "std") || text.len() == 1;
        if token.kind == Kind::Name && !is_reserved && !kept.contains(&token.word) {
            token.word =
                *names.entry(token.word).or_insert_with(|| Word::new(&format!("name_{count}")));
        } else if token.kind == Kind::Literal
            && asm.get(&at).map_or(!is_kept[at] || !is_public[at] && is_free_text(tree, at), |it| {
                *it == Asm::Text && !is_public[at]
            })
            && tree.before(at) != "extern"
        {
            token.word = blanked(text).map_or(token.word, |it| Word::new(&it));
        }
    }
    tokens
}

fn is_free_text(tree: &Tree, at: usize) -> bool {
    let is_string = |at: &usize| *at > 0 && tree.kind(at - 1) == Kind::Literal;
    let first = (0..=at).rev().find(|at| !is_string(at)).unwrap_or(at);
    let name = tree.before(first.saturating_sub(usize::from(tree.before(first) == "(")));
    FREE_TEXT.split_whitespace().any(|it| it == name.trim_matches('_'))
}

#[derive(Clone, Copy, PartialEq)]
enum Asm {
    /// A symbol's name or a statement's code, which may name symbols too.
    Text,
    /// A constraint, a clobber or a variable's register, which clang checks.
    Register,
}

fn asm_strings(tree: &Tree) -> FxHashMap<usize, Asm> {
    let mut strings = FxHashMap::default();
    for at in tree.all().filter(|at| ASM.contains(&tree.text(*at))) {
        let is_qualifier =
            |at| matches!(tree.text(at).trim_matches('_'), "volatile" | "inline" | "goto");
        let open = (at + 1..).find(|at| !is_qualifier(*at)).filter(|at| tree.opens(*at, "("));
        // A function's parameters may be `register` too.
        let back = |at: &usize| match tree.before(*at) {
            ")" => Some(tree.previous(*at)),
            _ => at.checked_sub(1),
        };
        let earlier = std::iter::successors(back(&at), back);
        let earlier = earlier.map(|at| tree.text(at));
        let mut declaration =
            earlier.take_while(|it| !matches!(*it, ";" | "{" | "}") && !ASM.contains(it));
        let mut part =
            if declaration.any(|it| it == "register") { Asm::Register } else { Asm::Text };
        for at in open.into_iter().flat_map(|open| tree.outer(tree.inside(open))) {
            match tree.kind(at) {
                Kind::Literal => _ = strings.insert(at, part),
                _ => part = Asm::Register,
            }
        }
    }
    strings
}

fn blanked(literal: &str) -> Option<String> {
    let (open, close) = literal.find('"').zip(literal.rfind('"')).filter(|it| it.0 < it.1)?;
    let prefix = literal[..open].trim_end_matches('R');
    Some(format!("{prefix}\"{}{}", "a".repeat(close - open - 1), &literal[close..]))
}
