//! Gives everything the short names that a test's author would.

use ir::{BodyEdit, Bytes, Edit, Function, Item, ItemKind, Module, Space, Symbol, cat};
use rustc_hash::FxHashSet;

use super::IrReducer;
use crate::{Reducer, Stage, Tactic};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "names",
    about: "Gives short names to functions, values and blocks, and renumbers metadata",
    stage: Stage::Names,
    tactics: &[Tactic::Together(in_order), Tactic::Together(one_by_one)],
};

/// A series of names: its first few, and a prefix to number from there on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Series(&'static [&'static str], &'static str);

const FUNCTIONS: Series = Series(&["f", "g", "h"], "f");
const VARIABLES: Series = Series(&["G", "H"], "G");
const TYPES: Series = Series(&["T", "U"], "T");
const NUMBERS: Series = Series(&[], "");
const POINTERS: Series = Series(&["p", "q", "r"], "p");
const PARAMETERS: Series = Series(&["x", "y", "z"], "x");
const VALUES: Series = Series(&[], "v");
const ENTRY: Series = Series(&["entry"], "entry");
const BLOCKS: Series = Series(&[], "bb");

impl Series {
    fn name(self, index: usize) -> Bytes {
        self.0.get(index).map_or_else(|| format!("{}{index}", self.1).into(), |name| cat!(name))
    }

    fn has(self, name: &[u8]) -> bool {
        let is_number = |digits: &[u8]| !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
        self.0.iter().any(|it| it.as_bytes() == name)
            || name.strip_prefix(self.1.as_bytes()).is_some_and(is_number)
    }
}

/// Names that must differ from each other.
struct Scope {
    function: Option<Symbol>,
    /// Each symbol with its name and the series it should be in.
    members: Vec<(Symbol, Bytes, Series)>,
}

impl Scope {
    fn rename(&self, old: Symbol, name: Bytes) -> Edit {
        match self.function {
            Some(function) => Edit::Body(function, BodyEdit::Rename { local: old, name }),
            None => Edit::Rename { old, name },
        }
    }
}

fn scopes(module: &Module) -> Vec<Scope> {
    let locals: FxHashSet<Symbol> = module.definitions().flat_map(Function::locals).collect();
    let series = |item: &Item| match item.kind {
        _ if item.is_reserved() => None,
        ItemKind::Definition | ItemKind::Declaration => Some(FUNCTIONS),
        ItemKind::Variable | ItemKind::Alias => Some(VARIABLES),
        // A type and a value may have one name, and renaming goes by name alone.
        ItemKind::Type if !locals.contains(&item.symbol) => Some(TYPES),
        ItemKind::Metadata | ItemKind::AttributeGroup => Some(NUMBERS),
        _ => None,
    };
    let top_level = |space: Space| {
        let mut items: Vec<&Item> =
            module.items().filter(|item| item.symbol.space() == space).collect();
        items.sort_by_key(|item| item.kind != ItemKind::Definition);
        let member = |item: &&Item| Some((item.symbol, cat!(item.name().get(1..)?), series(item)?));
        Scope { function: None, members: items.iter().filter_map(member).collect() }
    };
    let spaces = [Space::Global, Space::Local, Space::Metadata, Space::AttributeGroup];
    module.definitions().map(function_scope).chain(spaces.map(top_level)).collect()
}

fn function_scope(function: &Function) -> Scope {
    let member = |local: Symbol, series| {
        (local, function.spelling(local).map_or(Bytes::new(), |it| it.slice(1..)), series)
    };
    let parameters = function.typed_parameters();
    let mut members: Vec<_> = parameters
        .map(|(it, typed)| member(it, if typed.ty.is_pointer() { POINTERS } else { PARAMETERS }))
        .collect();
    if function.blocks.len() > 1 {
        let blocks = function.blocks.iter().enumerate();
        members.extend(
            blocks
                .map(|(index, block)| member(block.name, if index == 0 { ENTRY } else { BLOCKS })),
        );
    }
    members.extend(
        function.instructions().filter_map(|it| it.result).map(|value| member(value, VALUES)),
    );
    Scope { function: Some(function.symbol), members }
}

/// Renames a whole scope at once, each series from its start.
fn in_order(module: &Module) -> Vec<Edit> {
    let renamed = |scope: Scope| {
        let mut counts = rustc_hash::FxHashMap::<Series, usize>::default();
        let mut edits = Vec::new();
        for (symbol, old, series) in &scope.members {
            let count = counts.entry(*series).or_default();
            let name = series.name(*count);
            *count += 1;
            edits.extend((name != old).then(|| scope.rename(*symbol, name)));
        }
        (!edits.is_empty()).then_some(Edit::All(edits))
    };
    let lone_labels = module.definitions().filter_map(|function| match &function.blocks[..] {
        [only] if only.has_label() => Some(Edit::Body(
            function.symbol,
            BodyEdit::Rename { local: only.name, name: Bytes::new() },
        )),
        _ => None,
    });
    scopes(module).into_iter().filter_map(renamed).chain(lone_labels).collect()
}

/// Where the test needs some name, the others still get the first that are free.
fn one_by_one(module: &Module) -> Vec<Edit> {
    let mut edits = Vec::new();
    for scope in scopes(module) {
        let taken: FxHashSet<&Bytes> = scope.members.iter().map(|(_, name, _)| name).collect();
        let mut next = rustc_hash::FxHashMap::<Series, std::ops::RangeFrom<usize>>::default();
        for (symbol, _, series) in
            scope.members.iter().filter(|(_, name, series)| !series.has(name))
        {
            let mut names = next.entry(*series).or_insert(0..).map(|index| series.name(index));
            edits.extend(
                names.find(|name| !taken.contains(name)).map(|name| scope.rename(*symbol, name)),
            );
        }
    }
    edits
}
