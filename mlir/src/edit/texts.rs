//! Changes a name, a size or a type in every place at once, so that those places still agree.

use rustc_hash::FxHashMap;

use crate::module::Module;
use crate::text::{Text, Token, dimensions, spliced, tokens, unquoted};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Respelling {
    pub(crate) of: Spelled,
    pub(crate) old: Text,
    pub(crate) new: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Spelled {
    /// A string, the symbol of that name, or a resource's key. It is given without quotes.
    Name,
    Alias,
    /// The size of a dimension.
    Dimension,
    /// The same, and any integer of that value, such as a slice's size or a loop's bound.
    Integer,
    Type,
}

type Table<'a> = FxHashMap<(Spelled, &'a str), &'a str>;

impl Module {
    pub(super) fn respell(&mut self, respellings: &[&Respelling]) {
        if respellings.is_empty() {
            return;
        }
        let table: Table = respellings.iter().map(|it| ((it.of, &*it.old), &*it.new)).collect();
        let types = Vec::from_iter(respellings.iter().filter(|it| it.of == Spelled::Type));
        let mut done = FxHashMap::<Text, Text>::default();
        let mut respell = |text: &mut Text| {
            let new = done.entry(text.clone()).or_insert_with(|| {
                let new = respell_tokens(&respell_dimensions(text, &table), &table);
                types.iter().fold(new, |text, it| text.replace(&*it.old, &it.new)).into()
            });
            *text = new.clone();
        };
        self.top.each_op(&mut |op| op.each_text(&mut respell));
        self.aliases.iter_mut().flatten().for_each(|it| respell(&mut it.value));
        for resource in &mut self.resources {
            if let Some(new) = table.get(&(Spelled::Name, unquoted(&resource.key))) {
                resource.key = (*new).into();
            }
        }
    }
}

fn respell_dimensions(text: &str, table: &Table) -> String {
    let new =
        |old| [Spelled::Dimension, Spelled::Integer].iter().find_map(|of| table.get(&(*of, old)));
    spliced(text, dimensions(text).into_iter().filter_map(|at| Some((at.clone(), new(&text[at])?))))
}

fn respell_tokens(text: &str, table: &Table) -> String {
    let changes = tokens(text).filter_map(|(token, at)| {
        let (old, new) = (&text[at.clone()], |of, old| table.get(&(of, old)));
        let new = match token {
            _ if is_resource_key(text, at.start) => new(Spelled::Name, unquoted(old))?.to_string(),
            Token::String => format!("\"{}\"", new(Spelled::Name, unquoted(old))?),
            Token::Symbol => format!("@{}", new(Spelled::Name, unquoted(&old[1..]))?),
            Token::Alias => new(Spelled::Alias, old)?.to_string(),
            // The sizes of operand groups are such an array, and must stay.
            Token::Number if !text.starts_with("array<i32:") => {
                new(Spelled::Integer, old)?.to_string()
            }
            _ => return None,
        };
        Some((at, new))
    });
    spliced(text, changes)
}

pub(crate) fn is_resource_key(text: &str, start: usize) -> bool {
    text[..start].ends_with("resource<")
}
