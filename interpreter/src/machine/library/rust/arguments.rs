//! Runs the template of a `fmt::Arguments`: pieces of text, and placeholders with their options.

use super::writer::{Formatter, Sink, Writer, character};
use crate::halt::{Step, unsupported};
use crate::lane::Cell;
use crate::machine::Machine;
use crate::machine::library::Entry;

const LONG_TEXT: u64 = 0x80;
const PLACEHOLDER: u64 = 0xc0;
/// The bits of a placeholder that say which fields follow it.
const FLAGS: u64 = 1;
const WIDTH: u64 = 2;
const PRECISION: u64 = 4;
const POSITION: u64 = 8;
/// These say that the field is the position of an argument that has the number.
const WIDTH_IS_PASSED: u64 = 16;
const PRECISION_IS_PASSED: u64 = 32;

pub(super) fn find(name: &str) -> Option<Entry> {
    Some(match name {
        "fmt.write" => {
            ("b:pppp", |m, a| m.write_arguments(Writer { data: a[0], vtable: a[1] }, a[2], a[3]))
        }
        "Arguments.Display" | "Arguments.Debug" => ("b:pp", |m, a| {
            let (writer, template, values) =
                (m.formatter(a[1])?.writer, m.field(a[0], 0)?, m.field(a[0], 1)?);
            m.write_arguments(writer, template, values)
        }),
        "Formatter.write_str" => ("b:ppz", |m, a| {
            let (writer, text) = (m.formatter(a[0])?.writer, m.bytes(a[1], a[2].bits)?);
            m.write(writer, &text)
        }),
        "Formatter.write_char" => ("b:pi", |m, a| {
            let writer = m.formatter(a[0])?.writer;
            m.write(writer, character(a[1].bits)?.to_string().as_bytes())
        }),
        _ => return None,
    })
}

impl Machine<'_> {
    pub(super) fn format_to(&mut self, sink: Sink, arguments: &[Cell]) -> Step<Vec<u8>> {
        self.check_rust_release()?;
        self.with_sink(sink, |m, writer| {
            m.write_arguments(writer, arguments[0], arguments[1]).map(drop)
        })
    }

    /// Each of `values` is a pointer and its `fmt` method, or a null and a number.
    pub(super) fn write_arguments(
        &mut self,
        writer: Writer,
        mut template: Cell,
        values: Cell,
    ) -> Step<Cell> {
        self.check_rust_release()?;
        // An odd number in place of the values is the length of a plain string.
        if values.is_known() && values.bits % 2 == 1 {
            let text = self.bytes(template, values.bits / 2)?;
            return self.write(writer, &text);
        }
        let mut position = 0;
        loop {
            let code = self.take(&mut template, 1)?;
            match code {
                0 => return Ok(Cell::ZERO),
                1..=LONG_TEXT => {
                    let size = if code == LONG_TEXT { self.take(&mut template, 2)? } else { code };
                    let text = self.bytes(template, size)?;
                    template = template.plus(size);
                    self.write(writer, &text)?;
                }
                PLACEHOLDER.. => {
                    let mut formatter = Formatter::plain(writer);
                    let Formatter { flags, width, precision, .. } = &mut formatter;
                    for (bit, size, field) in [
                        (FLAGS, 4, &mut *flags),
                        (WIDTH, 2, width),
                        (PRECISION, 2, precision),
                        (POSITION, 2, &mut position),
                    ] {
                        if code & bit != 0 {
                            *field = self.take(&mut template, size)?;
                        }
                    }
                    for (bit, field) in [
                        (WIDTH_IS_PASSED, &mut formatter.width),
                        (PRECISION_IS_PASSED, &mut formatter.precision),
                    ] {
                        if code & bit != 0 {
                            *field = self.number(values.plus(*field * 16 + 8), 16)?;
                        }
                    }
                    let (value, method) =
                        (self.field(values, position * 2)?, self.field(values, position * 2 + 1)?);
                    self.format_value(method, value, formatter)?;
                    position += 1;
                }
                _ => return Err(unsupported("this template of `fmt::Arguments`")),
            }
        }
    }

    /// The numbers in a template are little-endian on every target.
    fn take(&mut self, template: &mut Cell, size: u64) -> Step<u64> {
        let bytes = self.bytes(*template, size)?;
        *template = template.plus(size);
        Ok(bytes.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }
}
