//! Decides, once for each file, which tokens are brackets that have a partner.

use rustc_hash::FxHashSet;

use crate::token::{Kind, Token, Word};

/// How many open brackets a closing one may give up on, to find its partner.
const FARTHEST: usize = 64;

/// Gives pairs their kinds, and joins each `>` that closes nothing with a `>` that it touches.
pub fn pair(mut tokens: Vec<Token>) -> Vec<Token> {
    let (mut open, mut templates) = (Vec::<usize>::new(), FxHashSet::<Word>::default());
    for at in 0..tokens.len() {
        let back = |by: usize| at.checked_sub(by).map_or("", |it| tokens[it].text());
        let (token, previous) = (tokens[at], back(1));
        let is_overloaded = previous == "operator";
        let (wanted, passes): (&str, &[&str]) = match token.text() {
            "(" | "[" | "{" => ("", &[]),
            "#" if token.kind == Kind::Open => ("", &[]),
            "<" if !is_overloaded && opens_arguments(&tokens, at, &templates) => ("", &[]),
            ")" => ("(", &["<", "["]),
            "]" => ("[", &["<"]),
            "}" => ("{", &["<", "(", "["]),
            "\n" => ("#", &["<", "(", "[", "{"]),
            ">" if !is_overloaded => ("<", &[]),
            ";" => {
                while open.pop_if(|it| tokens[*it].text() == "<").is_some() {}
                continue;
            }
            _ => {
                if matches!(previous, "struct" | "class" | "using" | "concept") && back(2) == ">" {
                    templates.insert(token.word);
                }
                continue;
            }
        };
        if wanted.is_empty() {
            open.push(at);
            continue;
        }
        let farthest = if wanted == "#" { usize::MAX } else { FARTHEST };
        let mut nearest = (0..open.len()).rev().take(farthest);
        let found = nearest.find(|it| !passes.contains(&tokens[open[*it]].text()));
        if let Some(depth) = found.filter(|it| tokens[open[*it]].text() == wanted) {
            let start = open[depth];
            open.truncate(depth);
            (tokens[start].kind, tokens[at].kind) = (Kind::Open, Kind::Close);
            if wanted == "<" && start > 0 {
                templates.insert(tokens[start - 1].word);
            }
        }
    }
    join_shifts(tokens)
}

/// Only a compiler knows what is a template. People write `a < b` and `vector<int>`.
fn opens_arguments(tokens: &[Token], at: usize, templates: &FxHashSet<Word>) -> bool {
    let Some(previous) = at.checked_sub(1).map(|it| tokens[it]) else { return false };
    let follows_operator = (2..=3).any(|by| at >= by && tokens[at - by].text() == "operator");
    match previous.kind {
        Kind::Keyword => previous.text() == "template" || previous.text().ends_with("_cast"),
        Kind::Name => !tokens[at].is_spaced || templates.contains(&previous.word),
        _ if previous.text() == "]" => {
            tokens.get(at + 1).is_some_and(|it| matches!(it.kind, Kind::Keyword | Kind::Type))
                || !tokens[at].is_spaced
        }
        _ => follows_operator,
    }
}

fn join_shifts(mut tokens: Vec<Token>) -> Vec<Token> {
    tokens.dedup_by(|next, kept| {
        let joins = (kept.kind, next.kind, next.text()) == (Kind::Mark, Kind::Mark, ">")
            && matches!(kept.text(), ">" | ">>")
            && next.before.is_some_and(|it| it.text().is_empty());
        if joins {
            kept.word = Word::new(&format!("{}>", kept.text()));
        }
        joins
    });
    tokens
}

/// For each bracket the place of its partner, and for any other token its own.
pub fn partners(tokens: &[Token]) -> Vec<usize> {
    let (mut partners, mut open) = (Vec::from_iter(0..tokens.len()), Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        if token.kind == Kind::Open {
            open.push(at);
        } else if let Some(start) = open.pop_if(|_| token.kind == Kind::Close) {
            partners.swap(start, at);
        }
    }
    partners
}
