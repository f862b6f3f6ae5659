//! The loops that `!llvm.loop` describes.

use bstr::ByteSlice;
use ir::{Function, Instruction, Module, Part, PartKind, Statement, Symbol};
use rustc_hash::FxHashSet;

use crate::metadata;

/// Blocks go by their index in the function.
pub(crate) struct Loop {
    pub header: usize,
    pub blocks: FxHashSet<usize>,
}

/// The properties on a latch's terminator: for each, the loop's node, the field of it that names
/// the property, and the property's name and text.
pub(crate) fn properties<'a>(
    module: &'a Module,
    terminator: &Statement,
) -> impl Iterator<Item = (Symbol, &'a Part, &'a str, &'a [u8])> + use<'a> {
    let symbol = terminator.part("!llvm.loop").and_then(|it| terminator.reference_in(it.span));
    symbol.and_then(|it| module.item(it)).into_iter().flat_map(move |item| {
        let node = item.statement();
        node.parts_of(PartKind::Field).filter_map(move |field| {
            let written = node.at(field.span);
            let text = match metadata::node(module, node, field) {
                Some(property) if !written.starts_with(b"!{") => property.at(property.span),
                _ => written,
            };
            let name = text.split_once_str("!{")?.1.trim_ascii_start().strip_prefix(b"!\"")?;
            Some((item.symbol, field, name.split_once_str("\"")?.0.to_str().ok()?, text))
        })
    })
}

/// Whether this property lets the vectoriser reorder arithmetic on floats.
pub(crate) fn allows_reordering(name: &str, text: &[u8]) -> bool {
    let value =
        text.trim_end_with(|it| it == '}' || it == ' ').fields_with(char::is_whitespace).last();
    match name {
        "llvm.loop.vectorize.enable" => !matches!(value, Some(b"false" | b"0")),
        "llvm.loop.vectorize.width" => !matches!(value, Some(b"0" | b"1")),
        _ => false,
    }
}

/// The operations of which a vectoriser makes reductions and inductions.
pub(crate) fn is_float_arithmetic(instruction: &Instruction) -> bool {
    matches!(instruction.keyword(), b"fadd" | b"fsub" | b"fmul" | b"fdiv")
        || instruction.calls_intrinsic(&["fmuladd."])
}

pub(crate) fn has_loop(function: &Function) -> bool {
    (0..function.blocks.len()).any(|block| header_after(function, block).is_some())
}

fn header_after(function: &Function, latch: usize) -> Option<usize> {
    let analysis = function.analysis();
    let headers = analysis.successors(latch).iter().filter(|it| analysis.dominates(**it, latch));
    headers.copied().reduce(|a, b| if analysis.dominates(a, b) { b } else { a })
}

impl Loop {
    /// The innermost loop that this block is a latch of.
    pub fn of_latch(function: &Function, latch: usize) -> Option<Loop> {
        let (analysis, header) = (function.analysis(), header_after(function, latch)?);
        let mut blocks = FxHashSet::from_iter([header]);
        let mut pending = analysis.predecessors(header).to_vec();
        while let Some(block) = pending.pop() {
            if analysis.dominates(header, block) && blocks.insert(block) {
                pending.extend(analysis.predecessors(block));
            }
        }
        Some(Loop { header, blocks })
    }
}
