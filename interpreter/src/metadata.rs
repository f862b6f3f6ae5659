//! Reads metadata nodes, and finds an instruction's place in the source.

use bstr::ByteSlice;
use ir::{Function, Instruction, InstructionId, Module, Part, PartKind, Statement, Symbol};

use crate::ending::{Location, Source};

const LONGEST_QUOTE: usize = 240;
/// Metadata that is not valid may have a cycle.
const DEEPEST_INLINING: usize = 256;
const SYSTEM_ROOTS: [&str; 3] = ["/usr/include/", "/rustc/", "/rust/deps/"];
/// These move with the toolchain.
const SYSTEM_FOLDERS: [&str; 4] =
    ["/include/c++/", "/lib/clang/", "/lib/gcc/", "/lib/rustlib/src/"];

/// The node that a field or an attachment refers to.
pub(crate) fn node<'a>(
    module: &'a Module,
    owner: &Statement,
    part: &Part,
) -> Option<&'a Statement> {
    Some(module.item(owner.reference_in(part.span)?)?.statement())
}

/// The last word of a field: `4` of `i64 4`.
pub(crate) fn value<'a>(node: &'a Statement, field: &Part) -> Option<&'a [u8]> {
    node.at(field.span).fields_with(char::is_whitespace).last()
}

pub(crate) fn values(node: &Statement) -> impl Iterator<Item = &[u8]> {
    node.parts_of(PartKind::Field).filter_map(|field| value(node, field))
}

pub(crate) fn number(text: &[u8]) -> Option<u64> {
    ir::integer(text)?.try_into().ok()
}

pub(crate) fn locate(module: &Module, function: Symbol, id: InstructionId) -> Option<Location> {
    let item = module.item(function)?;
    let instruction = item.function()?.instruction(id)?;
    let attachment = instruction.parts_of(PartKind::Attachment).next();
    let end = attachment.map_or(instruction.span.end, |first| first.removal.start);
    let words =
        instruction.at(ir::Span::new(instruction.span.start, end)).fields_with(char::is_whitespace);
    Some(Location {
        function,
        function_name: item.name().to_str_lossy().into(),
        instruction: id,
        text: shortened(&bstr::join(" ", words).to_str_lossy()),
        source: line_of(module, item.function()?, instruction),
    })
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// The line of an instruction, a function or a variable: the innermost that is the user's, if it
/// was inlined from a system header or from Rust's library.
pub(crate) fn source(module: &Module, instruction: &Statement) -> Option<Source> {
    let own = inlining(module, instruction).filter(|it| !is_system(module, it));
    own.chain(inlining(module, instruction)).find_map(|location| {
        let field = |name| u32::try_from(number(field_text(location, name)?)?).ok();
        Some(Source {
            file: string_field(file_of(module, location)?, "filename:")?,
            line: field("line:").filter(|line| *line != 0)?,
            column: field("column:").unwrap_or(0),
        })
    })
}

/// Whether a function is defined in a system header or in Rust's library.
pub(crate) fn is_system_function(module: &Module, header: &Statement) -> bool {
    inlining(module, header).next().is_some_and(|it| is_system(module, it))
}

/// Whether an instruction, or a call that it was inlined at, is in the user's source.
pub(crate) fn is_users(module: &Module, instruction: &Statement) -> bool {
    inlining(module, instruction).any(|it| !is_system(module, it))
}

/// The function of the library that the user called, if the instruction was inlined from one.
pub(crate) fn inlined_from(module: &Module, function: Symbol, id: InstructionId) -> Option<String> {
    let instruction = module.function(function)?.instruction(id)?;
    let outermost = inlining(module, instruction).take_while(|it| is_system(module, it)).last()?;
    let scopes = std::iter::successors(Some(outermost), |it| follow(module, it, "scope:"));
    let name = scopes.take(DEEPEST_INLINING).find_map(|it| string_field(it, "name:"))?;
    name.split('<').next().map(Into::into)
}

/// Clang leaves `[[assume]]` on the line before it, and only its condition has the right one.
fn line_of(module: &Module, function: &Function, instruction: &Instruction) -> Option<Source> {
    let own = source(module, instruction);
    if !instruction.calls_intrinsic(&["assume"]) || inlining(module, instruction).count() != 1 {
        return own;
    }
    let before = Vec::from_iter(function.instructions().take_while(|it| it.id != instruction.id));
    let condition = before.iter().rev().find_map(|it| source(module, it));
    condition
        .filter(|it| own.as_ref().is_none_or(|own| own.file == it.file && own.line < it.line))
        .or(own)
}

/// A statement's place, and then each call that it was inlined at.
fn inlining<'a>(
    module: &'a Module,
    statement: &Statement,
) -> impl Iterator<Item = &'a Statement> + use<'a> {
    let first =
        follow(module, statement, "!dbg").map(|it| follow(module, it, "var:").unwrap_or(it));
    std::iter::successors(first, move |it| follow(module, it, "inlinedAt:")).take(DEEPEST_INLINING)
}

fn is_system(module: &Module, location: &Statement) -> bool {
    let Some(file) = file_of(module, location) else { return false };
    let field = |name| string_field(file, name).unwrap_or_default();
    let mut path = field("filename:");
    if !path.starts_with('/') {
        path = format!("{}/{path}", field("directory:").trim_end_matches('/'));
    }
    SYSTEM_ROOTS.iter().any(|it| path.starts_with(it))
        || SYSTEM_FOLDERS.iter().any(|it| path.contains(it))
}

fn file_of<'a>(module: &'a Module, location: &Statement) -> Option<&'a Statement> {
    follow(module, location, "file:")
        .or_else(|| follow(module, follow(module, location, "scope:")?, "file:"))
}

fn follow<'a>(module: &'a Module, owner: &Statement, name: &str) -> Option<&'a Statement> {
    node(module, owner, owner.part(name)?)
}

fn field_text<'a>(node: &'a Statement, name: &str) -> Option<&'a [u8]> {
    Some(node.at(node.part(name)?.span).get(name.len()..)?.trim_ascii())
}

fn string_field(node: &Statement, name: &str) -> Option<String> {
    Some(ir::string_bytes(&[b"c", field_text(node, name)?].concat())?.to_str_lossy().into())
}
