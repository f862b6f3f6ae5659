//! The functions of Rust's library that are compiled ahead of time: the start, and panics.

mod arguments;
mod builders;
mod collections;
mod primitives;
mod writer;

pub(in crate::machine) use writer::Writers;

use bstr::ByteSlice;

use super::{ANY, Entry, Machine};
use crate::halt::{Halt, Step, aborted, unsupported};
use crate::lane::Cell;
use crate::lower::plain_name;
use writer::Sink;

/// Where a vtable of `Fn` has `call`.
const CALL: u64 = 5;

pub(super) fn find(name: &str) -> Option<Entry> {
    let name = name.strip_prefix("rust.")?;
    Some(match name {
        "rt.lang_start_internal" => ("z:ppzpc", |m, a| {
            let main = m.field(a[1], CALL)?;
            let status = m.call_back(main, "i:p", &[a[0]])?;
            Ok(Cell::known(m.state.context.observe(&status, "the exit status")?))
        }),
        "process.exit" => return super::stdlib::find("exit"),
        "process.abort" => return super::stdlib::find("abort"),
        "stdio._print" => ("v:pp", |m, a| m.format_to(Sink::Output, a).map(|_| Cell::ZERO)),
        "stdio._eprint" => ("v:pp", |m, a| m.format_to(Sink::Errors, a).map(|_| Cell::ZERO)),
        "panicking.panic_fmt" => ("v:ppp", |m, a| m.panic_with(a)),
        "panicking.panic_nounwind_fmt" => ("v:ppbp", |m, a| m.panic_with(a)),
        "panicking.panic" | "option.expect_failed" => ("v:pzp", |m, a| m.panic_with_text(a)),
        "panicking.panic_nounwind" => ("v:pz", |m, a| m.panic_with_text(a)),
        "option.unwrap_failed"
        | "result.unwrap_failed"
        | "index.slice_index_fail"
        | "str.slice_error_fail"
        | "copy_from_slice_impl.len_mismatch_fail"
        | "raw_vec.capacity_overflow"
        | "raw_vec.handle_error" => (ANY, named_panic),
        _ if name.contains(".panic_") || name.starts_with("panicking.assert_failed") => {
            (ANY, named_panic)
        }
        _ => {
            return [arguments::find, primitives::find, builders::find, collections::find]
                .iter()
                .find_map(|it| it(name));
        }
    })
}

fn named_panic(machine: &mut Machine, _: &[Cell]) -> Step<Cell> {
    let item =
        machine.frames.last().and_then(|it| machine.state.module.item(it.function.code.symbol));
    let name = item.map(|it| plain_name(it.name())).unwrap_or_default();
    Err(machine.panic(&format!("`{:#}`", rustc_demangle::demangle(&name))))
}

impl Machine<'_> {
    fn panic_with(&mut self, arguments: &[Cell]) -> Step<Cell> {
        let text = self.format_to(Sink::Text(Vec::new()), arguments)?;
        Err(self.panic(&text.to_str_lossy()))
    }

    fn panic_with_text(&mut self, text: &[Cell]) -> Step<Cell> {
        let text = self.bytes(text[0], text[1].bits)?;
        Err(self.panic(&text.to_str_lossy()))
    }

    /// Nothing unwinds, so a program that can catch a panic cannot go on.
    fn panic(&self, message: &str) -> Box<Halt> {
        let message = message.lines().next().unwrap_or_default();
        let catches =
            |name: &[u8]| name.contains_str("__rust_try") || name.contains_str("catch_unwind");
        match self.state.module.globals().any(|it| catches(it.name())) {
            true => unsupported(format!("a panic that may be caught: {message}")),
            false => aborted(format!("the program panics: {message}")),
        }
    }
}
