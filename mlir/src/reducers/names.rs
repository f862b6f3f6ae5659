//! Replaces the user's names and strings. The tool numbers values and blocks by itself.

use reducers::{Reducer, Stage, Tactic};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{MlirReducer, respell};
use crate::edit::{Respelling, Spelled, is_resource_key};
use crate::text::{Token, tokens, unquoted};
use crate::{Edit, Module};

pub(super) const REDUCER: MlirReducer = Reducer {
    name: "names",
    about: "Gives short names to symbols and resources, and replaces strings",
    stage: Stage::Names,
    tactics: &[Tactic::Together(short), Tactic::Together(blanked)],
};

/// MLIR's own words.
const PUBLIC: [&str; 6] = ["", "private", "nested", "public", "main", "__transform_main"];

/// Each once, in the order of the file, with the letter that its new name gets.
fn names(module: &Module) -> Vec<(&str, char)> {
    let ops = module.ops().into_iter();
    let letter = |is_function| if is_function { 'f' } else { 'g' };
    let mut found =
        Vec::from_iter(ops.filter_map(|op| Some((op.symbol()?, letter(op.is_function())))));
    for text in module.texts() {
        found.extend(tokens(text).filter_map(|(token, at)| match token {
            _ if is_resource_key(text, at.start) => Some((unquoted(&text[at]), 'r')),
            Token::Symbol => Some((unquoted(&text[at][1..]), 'g')),
            Token::String if !text[..at.start].ends_with("dense<") => {
                Some((unquoted(&text[at]), 's'))
            }
            _ => None,
        }));
    }
    let mut seen = FxHashSet::from_iter(PUBLIC);
    // A transform script names the operations that it matches.
    seen.extend(module.ops().into_iter().map(|op| &*op.name));
    found.retain(|it| seen.insert(it.0));
    found
}

fn is_ours(name: &str) -> bool {
    let number = name.strip_prefix(['f', 'g', 'r', 's']);
    number.is_some_and(|it| it.parse::<u32>().is_ok()) || name.bytes().all(|it| it == b'x')
}

fn short(module: &Module) -> Vec<Edit> {
    let names = names(module);
    let taken: FxHashSet<&str> = names.iter().map(|it| it.0).collect();
    let mut edits = Vec::new();
    for letter in ['f', 'g', 'r', 's'] {
        let free =
            (0..).map(|number| format!("{letter}{number}")).filter(|it| !taken.contains(&**it));
        let old = names.iter().filter(|it| it.1 == letter && !is_ours(it.0));
        edits.extend(old.zip(free).map(|((old, _), new)| respell(Spelled::Name, old, &new)));
    }
    edits
}

/// The type of a string constant gives its length.
fn blank(old: &str) -> Edit {
    let escapes = old.replace("\\\\", "x").replace("\\\"", "x");
    let length = escapes.len().saturating_sub(2 * escapes.matches('\\').count());
    respell(Spelled::Name, old, &"x".repeat(length))
}

fn blanked(module: &Module) -> Vec<Edit> {
    let strings = names(module).into_iter().filter(|it| it.1 == 's' && !is_ours(it.0));
    strings.map(|(old, _)| blank(old)).collect()
}

/// A string may well be needed, as a chip or a data layout is, so each stands alone. The names of
/// symbols and resources go together, and so do the texts of string constants.
pub(super) fn private_parts(module: &Module) -> Vec<Vec<Edit>> {
    let letters: FxHashMap<&str, char> = names(module).into_iter().collect();
    let values = module.ops().into_iter().filter_map(|op| op.attribute("value"));
    let constants: FxHashSet<&str> = values.map(|it| unquoted(it)).collect();
    let (mut parts, mut symbols, mut texts) = (Vec::new(), Vec::new(), Vec::new());
    for edit in short(module) {
        let Edit::Respell(Respelling { old, .. }) = &edit else { continue };
        match letters[&**old] {
            's' if constants.contains(&**old) => texts.push(blank(old)),
            's' => parts.push(vec![edit]),
            _ => symbols.push(edit),
        }
    }
    parts.extend([texts, symbols]);
    parts
}
