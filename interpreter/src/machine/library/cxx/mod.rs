//! The functions of libstdc++ that its headers call, for targets with 64-bit pointers.

mod nodes;
mod ostream;
pub(in crate::machine) mod stdexcept;
mod string;

use super::{ANY, Entry, Machine};
use crate::code::OpKind;
use crate::halt::{Halt, Step, aborted, ensure, unsupported};
use crate::lane::Cell;
use crate::machine::Frame;

pub(super) fn find(name: &str) -> Option<Entry> {
    Some(match name {
        "_ZSt21__glibcxx_assert_failPKciS0_S0_" => return super::stdlib::find("__assert_fail"),
        _ if let Some(entry) = stdexcept::find(name) => entry,
        _ if name.starts_with("_ZSt") && name.contains("__throw_") => {
            (ANY, |m, _| Err(m.library_throws()))
        }
        _ => return [ostream::find, string::find, nodes::find].iter().find_map(|it| it(name)),
    })
}

impl Machine<'_> {
    fn may_catch(&self) -> bool {
        self.frames.iter().any(|frame: &Frame| {
            let mut ops = frame.function.code.ops.iter();
            ops.any(|op| matches!(&op.kind, OpKind::LandingPad(types, _) if !types.is_empty()))
        })
    }

    /// For an exception that has no model. Only one that nothing can catch has an ending.
    fn library_throws(&self) -> Box<Halt> {
        match self.may_catch() {
            true => unsupported("an exception that libstdc++ throws"),
            false => aborted("an exception that libstdc++ throws is not caught"),
        }
    }

    /// A word of one of the library's classes, whose layouts are known for 64 bits only.
    fn member(&mut self, object: Cell, index: u64) -> Step<Cell> {
        ensure(self.state.pointer_width() == 64, || unsupported("libstdc++ for this target"))?;
        self.field(object, index)
    }

    fn count(&mut self, object: Cell, index: u64) -> Step<u64> {
        let count = self.member(object, index)?;
        self.state.context.observe(&count, "a call to the library")
    }
}
