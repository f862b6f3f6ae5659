//! Makes numbers plain, and empties or blanks strings, whose text may be private.

use reducers::{Stage, Tactic};

use super::{SourceReducer, last_first};
use crate::token::Kind;
use crate::tree::Tree;
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "literals",
    about: "make numbers small, and empty strings or blank their text",
    stage: Stage::Types,
    tactics: &[Tactic::Together(emptied), Tactic::Apart(simplified)],
};

/// A longer string is only halved, and not blanked word by word.
const LONGEST_BLANKED: usize = 256;

fn literals(unit: &Unit) -> impl Iterator<Item = usize> {
    let tree = unit.tree();
    let is_due = |at: &usize| matches!(tree.kind(*at), Kind::Literal | Kind::Unclosed);
    tree.all().filter(is_due).filter(|_| unit.headers.is_none())
}

fn spelled(tree: &Tree, at: usize, text: &str) -> Edit {
    tree.replace(at..at + 1, &[text]).given(tree.word(at))
}

fn emptied(unit: &Unit) -> Vec<Edit> {
    let tree = unit.tree();
    let plain = |at: usize| if tree.text(at).contains('"') { "\"\"" } else { "0" };
    literals(unit)
        .filter(|at| tree.text(*at) != plain(*at))
        .map(|at| spelled(tree, at, plain(at)))
        .collect()
}

fn simplified(unit: &Unit) -> Vec<Edit> {
    let (tree, mut edits) = (unit.tree(), Vec::new());
    for at in literals(unit) {
        let text = tree.text(at);
        let others = match text.find('"').zip(text.rfind('"')).filter(|it| it.0 < it.1) {
            Some((open, close)) => {
                let inner = shorter(&text[open + 1..close]).into_iter();
                inner.map(|it| format!("{}{it}{}", &text[..=open], &text[close..])).collect()
            }
            None => smaller(text),
        };
        edits.extend(others.iter().map(|it| spelled(tree, at, it)));
    }
    last_first(edits)
}

fn smaller(number: &str) -> Vec<String> {
    let round = number.parse::<u64>().ok().filter(|it| *it > 9).map(|it| 1u128 << (it.ilog2() + 1));
    let plain = ["1", "2", "0.", "8"].map(String::from);
    plain.into_iter().chain(round.map(|it| (it / 4).to_string())).collect()
}

fn shorter(text: &str) -> Vec<String> {
    let letters = Vec::from_iter(text.chars());
    let (head, tail) = letters.split_at(letters.len() / 2);
    let mut texts = vec![String::new(), String::from_iter(head), String::from_iter(tail)];
    texts.push("a".repeat(letters.len()));
    if letters.len() <= LONGEST_BLANKED {
        let words = text.split(|it: char| !it.is_alphanumeric()).filter(|it| it.len() > 1);
        texts.extend(words.flat_map(|it| {
            [String::new(), "a".repeat(it.len())].map(|by| text.replacen(it, &by, 1))
        }));
    }
    texts
}
