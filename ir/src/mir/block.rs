//! Machine basic blocks.

use std::sync::Arc;

use bstr::ByteSlice;
use bytes::Bytes;

use super::{Id, Instruction, scan};
use crate::cat;

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub number: u32,
    /// The name of its IR block, if the label has one.
    pub name: Bytes,
    /// What the label has in brackets.
    pub attributes: Vec<Bytes>,
    pub successors: Vec<u32>,
    /// One for each successor, with its brackets, or none at all.
    pub probabilities: Vec<Bytes>,
    /// A register may have a lane mask after a colon.
    pub live_ins: Vec<Bytes>,
    /// Without a `successors:` line, LLVM works them out from the instructions.
    pub(super) lists_successors: bool,
    /// The label and lists as they were read, until one of them changes.
    pub(super) header: Option<Bytes>,
    pub(super) lines: Vec<Line>,
}

#[derive(Clone, Debug)]
pub(super) struct Line {
    pub(super) instruction: Arc<Instruction>,
    /// As it was read, with the comments before it and any brace after it, until it changes.
    pub(super) text: Option<Bytes>,
}

impl Line {
    pub(super) fn new(instruction: Instruction) -> Line {
        Line { instruction: Arc::new(instruction), text: None }
    }

    pub(super) fn edit(&mut self) -> &mut Instruction {
        self.text = None;
        Arc::make_mut(&mut self.instruction)
    }
}

/// Reads a body. What follows the last instruction is returned too.
pub(super) fn read(body: &Bytes, next_id: &mut Id) -> (Vec<Block>, Bytes) {
    let mut blocks = Vec::<Block>::new();
    let (mut taken, mut end, mut is_bundled) = (0, 0, false);
    // Where the block's header or last instruction starts.
    let mut start = 0;
    for line in body.lines_with_terminator() {
        end += line.len();
        let code = scan::cut(line, ";").0.trim_ascii();
        if let Some(block) = label(body, code) {
            blocks.push(block);
            (start, is_bundled) = (taken, false);
        } else if let Some(block) = blocks.last_mut() {
            let is_in_header = block.lines.is_empty();
            if is_in_header && let Some(list) = code.strip_prefix(b"successors:") {
                block.read_successors(body, list);
            } else if is_in_header && let Some(list) = code.strip_prefix(b"liveins:") {
                block.live_ins.extend(scan::list(list).map(|it| body.slice_ref(it)));
            } else if code == b"}" {
                is_bundled = false;
            } else if !code.is_empty() && !code.starts_with(b"#") {
                let opening = code.strip_suffix(b"{");
                let code = body.slice_ref(opening.unwrap_or(code));
                block.lines.push(Line::new(Instruction::read(&code, *next_id, is_bundled)));
                *next_id += 1;
                (start, is_bundled) = (taken, is_bundled || opening.is_some());
            } else if !(is_in_header && line.trim_ascii().is_empty()) {
                continue;
            }
        }
        if let Some(block) = blocks.last_mut() {
            let text = block.lines.last_mut().map_or(&mut block.header, |last| &mut last.text);
            *text = Some(body.slice(start..end));
            taken = end;
        }
    }
    (blocks, body.slice(taken..))
}

/// Reads `bb.1.name (attributes):`.
fn label(body: &Bytes, code: &[u8]) -> Option<Block> {
    let (number, rest) = scan::number(code.strip_prefix(b"bb.")?.strip_suffix(b":")?)?;
    let (name, attributes) = rest.split_once_str("(").unwrap_or((rest, &[]));
    let attributes = attributes.trim_ascii().strip_suffix(b")").unwrap_or_default();
    Some(Block {
        number,
        name: body.slice_ref(name.trim_ascii().strip_prefix(b".").unwrap_or_default()),
        attributes: scan::list(attributes).map(|it| body.slice_ref(it)).collect(),
        ..Block::default()
    })
}

impl Block {
    fn read_successors(&mut self, body: &Bytes, list: &[u8]) {
        self.lists_successors = true;
        for successor in scan::list(list) {
            self.successors.extend(scan::block_number(successor));
            self.probabilities
                .extend(successor.find("(").map(|at| body.slice_ref(&successor[at..])));
        }
    }

    pub fn instructions(&self) -> impl DoubleEndedIterator<Item = &Instruction> {
        self.lines.iter().map(|line| &*line.instruction)
    }

    /// The last instruction that is not debug info.
    pub fn last(&self) -> Option<&Instruction> {
        self.instructions().rfind(|it| !it.is_debug_info())
    }

    /// Whether control gets here other than by a branch or by falling through.
    pub fn is_pad(&self) -> bool {
        let kinds = ["landing-pad", "ehfunclet-entry", "inlineasm-br-indirect-target"];
        self.attributes.iter().any(|attribute| kinds.iter().any(|it| attribute == it))
    }

    pub(super) fn set_successors(&mut self, successors: Vec<u32>) {
        (self.successors, self.lists_successors, self.header) = (successors, true, None);
        self.probabilities.clear();
    }

    pub(super) fn print(&self, indent: &[u8], is_first: bool, out: &mut Vec<u8>) {
        let write = |out: &mut Vec<u8>, depth: usize, text: &[u8]| {
            out.extend_from_slice(&cat!(indent, "  ".repeat(depth), text.trim_ascii_end(), "\n"));
        };
        if let Some(header) = &self.header {
            out.extend_from_slice(header);
        } else {
            if !is_first && !out.ends_with(b"\n\n") {
                out.push(b'\n');
            }
            write(out, 0, &self.label());
            if self.lists_successors {
                let successors = self.successors.iter().enumerate().map(|(at, number)| {
                    cat!(
                        format!("%bb.{number}"),
                        self.probabilities.get(at).cloned().unwrap_or_default()
                    )
                });
                write(out, 1, &cat!("successors: ", bstr::join(", ", successors)));
            }
            if !self.live_ins.is_empty() {
                write(out, 1, &cat!("liveins: ", bstr::join(", ", &self.live_ins)));
            }
        }
        for (at, line) in self.lines.iter().enumerate() {
            if let Some(text) = &line.text {
                out.extend_from_slice(text);
                continue;
            }
            let is_bundled = line.instruction.is_bundled;
            let goes_on = self.lines.get(at + 1).is_some_and(|it| it.instruction.is_bundled);
            let brace = if goes_on && !is_bundled { " {" } else { "" };
            write(out, 1 + usize::from(is_bundled), &cat!(line.instruction.text(), brace));
            if is_bundled && !goes_on {
                write(out, 1, b"}");
            }
        }
    }

    fn label(&self) -> Bytes {
        let dot = if self.name.is_empty() { "" } else { "." };
        let (open, close) = if self.attributes.is_empty() { ("", "") } else { (" (", ")") };
        let attributes = bstr::join(", ", &self.attributes);
        cat!(format!("bb.{}", self.number), dot, self.name, open, attributes, close, ":")
    }
}
