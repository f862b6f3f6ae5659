//! The reducers for machine IR. Where llvm-reduce has a pass to the same end, the name is its.

mod blocks;
mod decorations;
mod embedded;
mod fields;
mod functions;
mod instructions;
mod layout;
mod registers;
mod walk;

use ir::Cleanup;
use ir::mir::{Edit, File, Size};

use crate::search::{Outcome, Request, Stopped, search};
use crate::{Counts, Document, Reducer};

type MirReducer = Reducer<File>;

impl Document for File {
    type Edit = Edit;
    type Size = Size;

    const REDUCERS: &'static [MirReducer] = &[
        functions::FOCUS,
        functions::REDUCER,
        decorations::DEBUG_INFO,
        embedded::BODIES,
        embedded::UNUSED,
        blocks::BRANCHES,
        instructions::REDUCER,
        blocks::UNREACHABLE,
        blocks::MERGE,
        registers::USES,
        registers::DEFS,
        registers::MASKS,
        registers::LIVE_INS,
        decorations::DEBUG_LOCATIONS,
        decorations::MEMORY_OPERANDS,
        decorations::FLAGS,
        registers::FLAGS,
        blocks::ATTRIBUTES,
        embedded::INSTRUCTION_REFERENCES,
        embedded::BLOCK_REFERENCES,
        fields::STACK_OBJECTS,
        fields::REDUCER,
        embedded::FUNCTION_REFERENCES,
        fields::HINTS,
        embedded::REDUCER,
        layout::NUMBERS,
        layout::REDUCER,
    ];

    fn apply(&self, edits: &[&Edit], cleanup: Cleanup) -> File {
        File::apply(self, edits.iter().copied(), cleanup)
    }

    #[inline(never)]
    fn search(self, request: Request<Self>) -> Result<Outcome, Stopped> {
        search(self, request)
    }

    fn print(&self) -> Vec<u8> {
        File::print(self)
    }

    fn size(&self) -> Size {
        File::size(self)
    }

    fn counts(&self) -> Counts {
        Counts {
            functions: self.functions().count(),
            instructions: File::size(self).instructions,
            bytes: File::print(self).len(),
        }
    }
}
