//! Strips debug info.

use bytes::Bytes;

use super::data::Edit;
use super::draft::Draft;
use super::statement_text::{rewrite, spliced};
use crate::text::Splices;
use crate::{Function, Item, ItemKind, Module, PartKind, Statement};

impl Draft<'_> {
    pub(super) fn strip_debug_info(&mut self, edits: &[&Edit]) {
        if edits.contains(&&Edit::StripDebugInfo(None)) {
            // What is about to go need not be parsed.
            self.sweep(false);
            let module = self.base;
            self.rewrite_items(|item| stripped(module, item));
            return;
        }
        for edit in edits {
            if let Edit::StripDebugInfo(Some(function)) = edit
                && let Some((index, item)) = self.index(*function).zip(self.item(*function))
                && let Some(text) = stripped(self.base, &item)
            {
                self.set_text(index, &text);
            }
        }
    }
}

/// The item's text without debug info, if it has any. Empty text removes the item.
fn stripped(module: &Module, item: &Item) -> Option<Bytes> {
    let splices = match item.kind {
        ItemKind::Definition => {
            memchr::memmem::find(&item.text, b"dbg")?;
            return item.with_function(stripped_function);
        }
        ItemKind::NamedMetadata => {
            let mut nodes = item.references.iter().filter_map(|symbol| module.item(*symbol));
            let lists_debug_info = nodes.any(|node| node.statement().keyword().starts_with(b"!DI"));
            return (lists_debug_info || item.name() == b"!llvm.dbg.cu").then(Bytes::new);
        }
        ItemKind::Declaration | ItemKind::Variable => debug_attachments(item.statement()),
        // Only a loop's node refers to itself.
        ItemKind::Metadata if item.references.first() == Some(&item.symbol) => {
            loop_locations(module, item.statement())
        }
        _ => return None,
    };
    (!splices.is_empty()).then(|| spliced(&item.text, splices))
}

fn stripped_function(function: &Function) -> Bytes {
    let mut function = function.duplicate();
    function.set_header(&spliced(&function.header.text, debug_attachments(&function.header)));
    for block in &mut function.blocks {
        block.instructions.retain(|instruction| !instruction.is_debug_info());
        for instruction in &mut block.instructions {
            let splices = debug_attachments(instruction);
            rewrite(instruction, splices);
        }
    }
    function.print()
}

fn debug_attachments(statement: &Statement) -> Splices {
    let attachments = statement.parts_of(PartKind::Attachment);
    attachments
        .filter(|it| matches!(statement.head(it), b"!dbg" | b"!DIAssignID" | b"!heapallocsite"))
        .map(|it| (it.removal, Bytes::new()))
        .collect()
}

fn loop_locations(module: &Module, node: &Statement) -> Splices {
    let is_location = |field: &&crate::Part| {
        let target = node.reference_in(field.span).and_then(|it| module.item(it));
        target.is_some_and(|target| target.statement().keyword() == b"!DILocation")
    };
    node.parts.iter().filter(is_location).map(|field| (field.removal, Bytes::new())).collect()
}
