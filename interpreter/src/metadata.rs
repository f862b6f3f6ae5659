//! Reads metadata nodes, and finds an instruction's place in the source.

use bstr::ByteSlice;
use ir::{InstructionId, Module, Part, PartKind, Statement, Symbol};

use crate::ending::{Location, Source};

const LONGEST_QUOTE: usize = 240;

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
        source: source(module, instruction),
    })
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// The line of an instruction, a function or a variable.
pub(crate) fn source(module: &Module, instruction: &Statement) -> Option<Source> {
    fn text<'a>(node: &'a Statement, name: &str) -> Option<&'a [u8]> {
        Some(node.at(node.part(name)?.span).get(name.len()..)?.trim_ascii())
    }
    let follow = |owner: &Statement, name| node(module, owner, owner.part(name)?);
    let attached = follow(instruction, "!dbg")?;
    let location = follow(attached, "var:").unwrap_or(attached);
    let field = |name| u32::try_from(number(text(location, name)?)?).ok();
    let file =
        follow(location, "file:").or_else(|| follow(follow(location, "scope:")?, "file:"))?;
    let name = ir::string_bytes(&[b"c", text(file, "filename:")?].concat())?;
    Some(Source {
        file: name.to_str_lossy().into(),
        line: field("line:").filter(|line| *line != 0)?,
        column: field("column:").unwrap_or(0),
    })
}
