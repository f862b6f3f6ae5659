//! Gives short names, by what each thing is: `S` for a class, `T` for a type parameter, `f`, `a`.

use rustc_hash::{FxHashMap, FxHashSet};

use reducers::{Stage, Tactic};

use super::SourceReducer;
use crate::edit::{Piece, Splice};
use crate::token::{Token, Word};
use crate::tree::{Role, Tree};
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "names",
    about: "give short names",
    stage: Stage::Names,
    tactics: &[Tactic::Together(renamed)],
};

const CLASSES: &str = "SABCDEFGHJKLM";
const TYPE_PARAMETERS: &str = "TUVWXYZ";
const FUNCTIONS: &str = "fgh";
const NAMESPACES: &str = "n";
const OTHERS: &str = "abcdexyzpqrstuvw";

fn renamed(unit: &Unit) -> Vec<Edit> {
    let tree = unit.tree();
    let mut taken: FxHashSet<Word> = tree.tokens.iter().map(|it| it.word).collect();
    let (letters, mut counts) = (letters(tree), FxHashMap::<&str, usize>::default());
    let is_due = |at: &usize| {
        let (text, is_directive) = (tree.text(*at), tree.before(*at) == "#");
        let is_short = text.starts_with(|it: char| it.is_ascii_alphabetic())
            && text[1..].bytes().all(|it| it.is_ascii_digit())
            && text.len() <= 4;
        tree.is_name(*at)
            && tree.mentions(*at)[0] == *at
            && !is_short
            && !is_directive
            && !text.starts_with("__builtin")
    };
    let edit = |first: usize| {
        let letters = letters.get(&tree.word(first)).copied().unwrap_or(OTHERS);
        let count = counts.entry(letters).or_default();
        let name = loop {
            let (round, letter) = (*count / letters.len(), &letters[*count % letters.len()..][..1]);
            *count += 1;
            let name =
                Token::new(&if round == 0 { letter.into() } else { format!("{letter}{round}") });
            if taken.insert(name.word) {
                break name;
            }
        };
        let splice = |&at: &usize| {
            Splice::replace(at..at + 1, [Piece::New(Token { word: name.word, ..tree.tokens[at] })])
        };
        tree.edit(tree.mentions(first).iter().map(splice)).alone().known_as(tree.word(first))
    };
    tree.all().filter(|_| unit.headers.is_none()).filter(is_due).map(edit).collect()
}

/// The letters for each name, by the first thing that has it.
fn letters(tree: &Tree) -> FxHashMap<Word, &'static str> {
    let mut letters = FxHashMap::default();
    for item in &tree.items {
        let own = match item.role {
            Role::Class | Role::Enum | Role::Alias => CLASSES,
            Role::Variable if tree.text(item.start) == "concept" => CLASSES,
            Role::Function => FUNCTIONS,
            Role::Namespace => NAMESPACES,
            _ => OTHERS,
        };
        let parameters = item.template.into_iter().flat_map(|it| tree.list(it));
        let parameters = parameters.filter_map(|it| Some((tree.parameter(it).0?, TYPE_PARAMETERS)));
        for (name, own) in parameters.chain(item.name.map(|it| (it, own))) {
            letters.entry(tree.word(name)).or_insert(own);
        }
    }
    letters
}
