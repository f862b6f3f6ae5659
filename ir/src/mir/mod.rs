//! Reads, edits and prints machine IR: YAML documents that hold LLVM IR and machine functions.
//!
//! Each piece keeps the text it was read from until an edit changes it. No target description is
//! at hand, so what edits need to know of opcodes and registers comes from their names.

mod block;
mod edit;
mod embedded;
mod field;
mod function;
mod graph;
mod instruction;
mod opcode;
mod operand;
mod physical;
mod scan;

use std::sync::Arc;

use bytes::Bytes;

pub use block::Block;
pub use edit::{Change, Edit, StandIn};
pub use field::Field;
pub use function::{Function, Virtual};
pub use instruction::Instruction;
pub use operand::{Operand, OperandKind};

use crate::{MAX_BYTES, Module, ReadError};
use embedded::Embedded;

/// Names a function within its file, an instruction or field within its function, or an operand
/// within its instruction. Edits do not change it.
pub type Id = u32;

#[derive(Clone, Debug)]
pub struct File {
    /// The comments before the first document.
    lead: Bytes,
    embedded: Option<Embedded>,
    functions: Vec<Arc<Function>>,
    /// Whether llc is told the target, so that the embedded IR need not name it.
    pub is_target_given: bool,
}

/// Compared field by field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    /// Instructions other than `IMPLICIT_DEF`, which stands in for removed ones.
    pub operations: usize,
    pub instructions: usize,
    pub blocks: usize,
    pub ir: crate::Size,
    /// The bytes of the machine functions, without spacing.
    pub characters: usize,
}

impl File {
    /// Reads any text. Only the limits on size and nesting can refuse it.
    pub fn read(text: impl Into<Bytes>) -> Result<File, ReadError> {
        let text = text.into();
        if text.len() > MAX_BYTES {
            return Err(ReadError::TooLarge);
        }
        let lines = scan::lines(&text);
        let (lead, rest) = lines.split_at(scan::count_while(&lines, field::is_trivia));
        let mut documents = rest.chunk_by(|_, next| !next.starts_with(b"---")).peekable();
        let embedded = documents.next_if(|it| embedded::is_start(it[0]));
        Ok(File {
            lead: scan::joined(&text, lead),
            embedded: embedded.map(|it| Embedded::read(&text, it, lead.len())).transpose()?,
            functions: documents
                .zip(0..)
                .map(|(it, id)| Function::read(&text, it, id).into())
                .collect(),
            is_target_given: false,
        })
    }

    pub fn print(&self) -> Vec<u8> {
        let mut out = self.lead.to_vec();
        self.embedded.iter().for_each(|embedded| embedded.print(&mut out));
        self.functions.iter().for_each(|function| function.print(&mut out));
        out
    }

    pub fn module(&self) -> Option<&Module> {
        self.embedded.as_ref().map(|embedded| &*embedded.module)
    }

    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().map(|function| &**function).filter(|it| !it.name.is_empty())
    }

    pub fn size(&self) -> Size {
        let ir = self.module().map(Module::size).unwrap_or_default();
        self.functions.iter().fold(Size { ir, ..Size::default() }, |sum, function| Size {
            operations: sum.operations + function.size.operations,
            instructions: sum.instructions + function.size.instructions,
            blocks: sum.blocks + function.size.blocks,
            characters: sum.characters + function.size.characters,
            ir,
        })
    }
}
