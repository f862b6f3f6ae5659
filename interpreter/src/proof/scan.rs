//! Walks a module, and finds each use of what the table lists or could list.

use bstr::ByteSlice;
use ir::lexer::{Kind, tokens};
use ir::{
    Edit, Instruction, Item, ItemKind, Module, Part, PartKind, Place, Span, Statement, Symbol,
};
use rustc_hash::FxHashSet;

use super::removal::{self, Removal};
use super::{Coverage, Promise};
use crate::loops;
use crate::lower::plain_name;
use crate::metadata::source;
use crate::table::{Category, intrinsic_family, library_name, listed};

/// A use, before it is known to be wanted.
pub(super) struct Use<'a> {
    pub category: Category,
    pub name: &'a str,
    /// All of its text, with its arguments.
    pub text: &'a [u8],
    pub owner: &'a Item,
    /// None on a global or a function's header.
    pub instruction: Option<&'a Instruction>,
}

struct Scan<'a, F> {
    module: &'a Module,
    is_wanted: F,
    found: Vec<Promise>,
    /// Attribute groups and declarations are shared, and their promises are listed once.
    seen: FxHashSet<Removal>,
}

/// With a coverage, code that did not run is left out.
pub(super) fn scan(
    module: &Module,
    coverage: Option<&Coverage>,
    is_wanted: impl Fn(&Use) -> bool,
) -> Vec<Promise> {
    let mut scan = Scan { module, is_wanted, found: Vec::new(), seen: FxHashSet::default() };
    for function in module.items_of(ItemKind::Definition) {
        instructions(function, coverage).for_each(|it| scan.instruction(function, it));
    }
    for item in module.globals().filter(|it| !it.is_reserved()) {
        let statement = item.statement();
        scan.parts(item, None, statement);
        if item.is_function() {
            scan.function_name(item, item, None);
        }
    }
    scan.found
}

/// The instructions of a function's blocks that ran.
pub(super) fn instructions<'a>(
    item: &'a Item,
    coverage: Option<&'a Coverage>,
) -> impl Iterator<Item = &'a Instruction> {
    let ran = move |block| coverage.is_none_or(|it| it.reached.contains(&(item.symbol, block)));
    let function = ran(item.symbol).then(|| item.function()).flatten();
    let blocks = function.into_iter().flat_map(|it| &it.blocks).filter(move |it| ran(it.name));
    blocks.flat_map(|block| &block.instructions).map(|it| &**it).filter(|it| !it.is_debug_info())
}

fn place(owner: &Item, instruction: Option<&Instruction>) -> Place {
    instruction.map_or(Place::Item(owner.symbol), |it| Place::Instruction(owner.symbol, it.id))
}

/// A part's name: its first word, or its first string with the quotes.
fn name_of<'a>(statement: &'a Statement, part: &Part) -> &'a str {
    let text = statement.at(part.span);
    let name = tokens(text).next().map_or(text, |first| first.span.of(text));
    name.to_str().unwrap_or("a name that is not UTF-8")
}

impl<'a, F: Fn(&Use) -> bool> Scan<'a, F> {
    fn add(&mut self, found: Use, removal: impl FnOnce() -> Option<Removal>) {
        if !(self.is_wanted)(&found) {
            return;
        }
        let (Use { category, name, owner, instruction, .. }, removal) = (found, removal());
        if removal.as_ref().is_none_or(|it| self.seen.insert(it.clone())) {
            let statement: &Statement = instruction.map_or(owner.statement(), |it| it);
            self.found.push(Promise {
                category,
                name: name.into(),
                owner: owner.name().to_str_lossy().into(),
                source: source(self.module, statement),
                removal,
            });
        }
    }

    fn instruction(&mut self, owner: &Item, instruction: &Instruction) {
        self.parts(owner, Some(instruction), instruction);
        for (node, field, name, text) in loops::properties(self.module, instruction) {
            let (category, instruction) = (Category::LoopProperty, Some(instruction));
            self.add(Use { category, name, text, owner, instruction }, || {
                Some(Removal::Edit(Edit::erase(Place::Item(node), field.removal)))
            });
        }
        let callee = instruction.callee().map(|it| plain_name(instruction.at(it.span)));
        let (category, call) = (Category::Intrinsic, Some(instruction));
        if let Some(name) = callee.as_deref().and_then(intrinsic_family) {
            self.add(Use { category, name, text: b"", owner, instruction: call }, || {
                removal::of_intrinsic(name, owner.symbol, instruction)
            });
        } else if let Some(callee) =
            instruction.called_function().and_then(|it| self.module.item(it))
        {
            self.function_name(callee, owner, call);
        }
    }

    /// A declaration is a library function, and so is a definition with the name of one.
    fn function_name(&mut self, function: &Item, owner: &Item, instruction: Option<&Instruction>) {
        let (category, name) = (Category::LibraryFunction, plain_name(function.name()));
        let row = library_name(&name);
        let found = Use { category, name: &row, text: function.name(), owner, instruction };
        match function.kind {
            ItemKind::Declaration => self.add(found, || Some(removal::nobuiltin(function))),
            ItemKind::Definition if is_known_to_llvm(&name) => {
                self.add(found, || Some(Removal::Rename(function.symbol)))
            }
            _ => {}
        }
    }

    fn parts(&mut self, owner: &Item, instruction: Option<&Instruction>, statement: &Statement) {
        let here = place(owner, instruction);
        let has_list = instruction.map_or(owner.is_function(), |it| it.opcode.is_call());
        for part in &statement.parts {
            let name = name_of(statement, part);
            let (category, name) = match part.kind {
                PartKind::Attribute if let Some(group) = group(statement, part) => {
                    self.group(owner, instruction, group);
                    continue;
                }
                PartKind::Attribute | PartKind::Alignment if has_list => match part.span.start {
                    at if at < statement.list.start => (Category::ResultAttribute, name),
                    at if at < statement.list.end => (Category::ParameterAttribute, name),
                    _ => (Category::FunctionAttribute, name),
                },
                PartKind::Flag => (Category::Flag, name),
                PartKind::Linkage => (Category::Linkage, name),
                PartKind::Attachment => (Category::Metadata, name.trim_start_matches('!')),
                PartKind::Bundle => (Category::Bundle, name.trim_matches('"')),
                _ => continue,
            };
            let found = Use { category, name, text: statement.at(part.span), owner, instruction };
            self.add(found, || {
                Some(Removal::Edit(match name {
                    // The body that ran is then the only one.
                    "available_externally" => removal::internal(here, statement, part),
                    _ => Edit::erase(here, part.removal),
                }))
            });
        }
        for span in ranges(statement) {
            let (category, text) = (Category::Flag, statement.at(span));
            self.add(Use { category, name: "inrange", text, owner, instruction }, || {
                Some(Removal::Edit(Edit::erase(here, span)))
            });
        }
    }

    fn group(&mut self, owner: &Item, instruction: Option<&Instruction>, group: Symbol) {
        let Some(statement) = self.module.item(group).map(Item::statement) else { return };
        for part in &statement.parts {
            let (name, text) = (name_of(statement, part), statement.at(part.span));
            self.add(
                Use { category: Category::FunctionAttribute, name, text, owner, instruction },
                || Some(Removal::Edit(Edit::erase(Place::Item(group), part.removal))),
            );
        }
    }
}

/// The table also has members of libstdc++, which its headers may define, and LLVM does not know.
fn is_known_to_llvm(name: &str) -> bool {
    let is_member =
        name.starts_with("_ZN") || name.starts_with("_ZSt") && name != "_ZSt9terminatev";
    !is_member && listed(Category::LibraryFunction, name).is_some()
}

fn group(statement: &Statement, part: &Part) -> Option<Symbol> {
    statement.at(part.span).starts_with(b"#").then(|| statement.reference_in(part.span)).flatten()
}

/// Each `inrange` in a constant expression. Since LLVM 19 it has its bounds in parentheses.
fn ranges(statement: &Statement) -> Vec<Span> {
    if !statement.at(statement.span).contains_str("inrange") {
        return Vec::new();
    }
    let all = Vec::from_iter(tokens(&statement.text));
    let words = all.iter().enumerate().filter(|(_, it)| statement.at(it.span) == b"inrange");
    let whole = |(index, word): (usize, &ir::lexer::Token)| {
        let rest = Some(&all[index + 1..])
            .filter(|it| it.first().is_some_and(|it| it.kind == Kind::OpenParen));
        let close = rest.and_then(|rest| rest.iter().find(|it| it.kind == Kind::CloseParen));
        Span::new(word.span.start, close.unwrap_or(word).span.end)
    };
    words.map(whole).collect()
}
