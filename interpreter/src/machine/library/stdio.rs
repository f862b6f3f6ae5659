//! Writing to standard output and standard error. The latter is checked, and dropped.
//!
//! Where a function runs alone, any object of its input may be a stream, and all output counts.

use super::printf::Arguments;
use super::string::{keep_apart, span};
use super::{Entry, Machine};
use crate::ending::Limit;
use crate::halt::{Step, ensure, over, undefined, unsupported};
use crate::lane::{Cell, Flaw};
use crate::memory::Kind;

const LAST_BUFFER_MODE: u64 = 2;

pub(super) fn find(name: &str) -> Option<Entry> {
    use Arguments::{List, Passed};
    Some(match name {
        "printf" => ("i:p.", |m, a| m.print_formatted(None, a[0], Passed(0))),
        "vprintf" => ("i:pp", |m, a| m.print_formatted(None, a[0], List(a[1]))),
        "fprintf" => ("i:pp.", |m, a| m.print_formatted(Some(a[0]), a[1], Passed(0))),
        "vfprintf" => ("i:ppp", |m, a| m.print_formatted(Some(a[0]), a[1], List(a[2]))),
        "__printf_chk" => ("i:ip.", |m, a| m.print_formatted(None, a[1], Passed(0))),
        "__fprintf_chk" => ("i:pip.", |m, a| m.print_formatted(Some(a[0]), a[2], Passed(0))),
        "sprintf" => ("i:pp.", |m, a| m.format_into(a[0], u64::MAX, a[1], Passed(0))),
        "vsprintf" => ("i:ppp", |m, a| m.format_into(a[0], u64::MAX, a[1], List(a[2]))),
        "snprintf" => ("i:pzp.", |m, a| m.format_into(a[0], a[1].bits, a[2], Passed(0))),
        "vsnprintf" => ("i:pzpp", |m, a| m.format_into(a[0], a[1].bits, a[2], List(a[3]))),
        "puts" => ("i:p", |m, a| m.print_string(None, a[0], b"\n")),
        "fputs" | "fputs_unlocked" => ("i:pp", |m, a| m.print_string(Some(a[1]), a[0], b"")),
        "putchar" | "putchar_unlocked" => ("i:i", |m, a| m.print_character(None, a[0])),
        "putc" | "fputc" | "fputc_unlocked" | "_IO_putc" => {
            ("i:ip", |m, a| m.print_character(Some(a[1]), a[0]))
        }
        "fwrite" | "fwrite_unlocked" => ("z:pzzp", |m, a| {
            let bytes = m.bytes_until(a[0], a[1].bits.saturating_mul(a[2].bits), |_| false)?;
            m.print(Some(a[3]), &bytes).map(|()| if bytes.is_empty() { Cell::ZERO } else { a[2] })
        }),
        "fflush" => ("i:p", |m, a| {
            m.print(Some(a[0]).filter(|it| *it != Cell::ZERO), b"").map(|()| Cell::ZERO)
        }),
        "setbuf" => ("v:pp", |m, a| m.set_buffer(a[0], a[1])),
        "setvbuf" => ("i:ppiz", |m, a| {
            ensure(a[2].bits <= LAST_BUFFER_MODE, || unsupported("this mode of `setvbuf`"))?;
            m.set_buffer(a[0], a[1])
        }),
        _ => return None,
    })
}

impl Machine<'_> {
    /// What a stream writes into the program's buffer, and when, is up to the library.
    fn set_buffer(&mut self, stream: Cell, buffer: Cell) -> Step<Cell> {
        ensure(buffer == Cell::ZERO, || unsupported("a stream with a buffer of the program's"))?;
        self.print(Some(stream), b"").map(|()| Cell::ZERO)
    }

    pub(super) fn print(&mut self, stream: Option<Cell>, bytes: &[u8]) -> Step {
        let (memory, context) = (&self.state.memory, &mut self.state.context);
        memory.guards.check_side_effect()?;
        let mut name = None;
        if let Some(stream) = stream {
            let object = &memory.objects[memory.find(stream, "output", context)?];
            match object.kind {
                Kind::Stream { is_output: true } => {}
                Kind::Stream { .. } if context.is_alone => name = Some(usize::MAX),
                Kind::Heap(_) if object.given().is_some() => name = object.given(),
                Kind::Stream { .. } => return Ok(()),
                _ => return Err(undefined("output goes to what is not a stream")),
            }
        }
        ensure(self.library.output.len() + bytes.len() <= context.limits.output, || {
            over(Limit::Output)
        })?;
        if !bytes.is_empty() && std::mem::replace(&mut self.library.stream, name) != name {
            self.library.output.extend(
                match name {
                    None => "[to stdout]".into(),
                    Some(usize::MAX) => "[to stderr]".into(),
                    Some(index) => format!("[to object{}]", index + 1),
                }
                .bytes(),
            );
        }
        self.library.output.extend(bytes);
        Ok(())
    }

    fn print_formatted(
        &mut self,
        stream: Option<Cell>,
        format: Cell,
        arguments: Arguments,
    ) -> Step<Cell> {
        let (text, _) = self.format(format, arguments)?;
        self.print(stream, &text).map(|()| Cell::known(text.len() as u64))
    }

    fn format_into(
        &mut self,
        buffer: Cell,
        size: u64,
        format: Cell,
        arguments: Arguments,
    ) -> Step<Cell> {
        let (text, sources) = self.format(format, arguments)?;
        if size > 0 {
            let kept = (text.len() as u64).min(size - 1);
            self.write_string(buffer, &text[..kept as usize])?;
            sources.into_iter().try_for_each(|it| keep_apart(span(buffer, kept + 1), it))?;
        }
        Ok(Cell::known(text.len() as u64))
    }

    fn print_string(&mut self, stream: Option<Cell>, string: Cell, end: &[u8]) -> Step<Cell> {
        let text = [&self.string(string, u64::MAX)?, end].concat();
        self.print(stream, &text)?;
        let result = if end.is_empty() { 1 } else { text.len() as u64 };
        Ok(self.state.context.arbitrary(result, i32::MAX as u64, Flaw::Unspecified))
    }

    fn print_character(&mut self, stream: Option<Cell>, character: Cell) -> Step<Cell> {
        self.print(stream, &[character.bits as u8]).map(|()| Cell::known(character.bits & 0xff))
    }
}
