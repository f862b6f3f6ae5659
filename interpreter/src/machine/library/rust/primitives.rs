//! Formats numbers, characters and strings. The digits of a float come from our own library.

use std::fmt::{Debug, Display, LowerExp};

use super::writer::{Formatter, character};
use crate::halt::{Step, ensure, invalid, unsupported};
use crate::lane::{Cell, Lane};
use crate::machine::Machine;
use crate::machine::library::Entry;

const LEFT: u64 = 0;
const RIGHT: u64 = 1;
const CENTRE: u64 = 2;

#[derive(Clone, Copy)]
enum Style {
    Display,
    Debug,
    Exponent,
}

pub(super) fn find(name: &str) -> Option<Entry> {
    Some(match name {
        "integer.Display" => ("b:pp", |m, a| m.format_integer(a, "", |it| it.to_string())),
        "integer.LowerHex" => ("b:pp", |m, a| m.format_integer(a, "0x", |it| format!("{it:x}"))),
        "integer.UpperHex" => ("b:pp", |m, a| m.format_integer(a, "0x", |it| format!("{it:X}"))),
        "integer.Octal" => ("b:pp", |m, a| m.format_integer(a, "0o", |it| format!("{it:o}"))),
        "integer.Binary" => ("b:pp", |m, a| m.format_integer(a, "0b", |it| format!("{it:b}"))),
        "u8._fmt" => ("t:cpz", digits_at_end),
        "u16._fmt" => ("t:spz", digits_at_end),
        "u32._fmt" => ("t:ipz", digits_at_end),
        "u64._fmt" | "usize._fmt" => ("t:qpz", digits_at_end),
        "float.Display" => ("b:pp", |m, a| m.format_float(a, Style::Display)),
        "float.Debug" => ("b:pp", |m, a| m.format_float(a, Style::Debug)),
        "float.LowerExp" => ("b:pp", |m, a| m.format_float(a, Style::Exponent)),
        "bool.Display" => ("b:pp", |m, a| match m.printed(a[0], 8)? {
            0 => m.pad_text(a[1], "false"),
            1 => m.pad_text(a[1], "true"),
            _ => Err(unsupported("formatting a `bool` that is not valid")),
        }),
        "char.Display" => ("b:pp", |m, a| {
            let text = character(m.printed(a[0], 32)?)?.to_string();
            m.pad_text(a[1], &text)
        }),
        "char.Debug" => ("b:pp", |m, a| {
            let (value, writer) = (character(m.printed(a[0], 32)?)?, m.formatter(a[1])?.writer);
            m.write(writer, format!("{value:?}").as_bytes())
        }),
        "str.Display" => ("b:pzp", |m, a| m.text(a).and_then(|text| m.pad_text(a[2], &text))),
        "Formatter.pad" => {
            ("b:ppz", |m, a| m.text(&a[1..]).and_then(|text| m.pad_text(a[0], &text)))
        }
        "str.Debug" => ("b:pzp", |m, a| {
            let (text, writer) = (m.text(a)?, m.formatter(a[2])?.writer);
            m.write(writer, format!("{text:?}").as_bytes())
        }),
        "str_ref.Display" => ("b:pp", |m, a| m.format_reference("str.Display", a)),
        "str_ref.Debug" => ("b:pp", |m, a| m.format_reference("str.Debug", a)),
        _ => return None,
    })
}

/// What `to_string` calls. It gives the end of the buffer as a string.
fn digits_at_end(machine: &mut Machine, arguments: &[Cell]) -> Step<Cell> {
    let digits = arguments[0].bits.to_string();
    let start = arguments[1].plus(arguments[2].bits.wrapping_sub(digits.len() as u64));
    machine.write_bytes(start, digits.as_bytes())?;
    machine.library.second = Some(Cell::known(digits.len() as u64));
    Ok(start)
}

fn float_text(
    value: impl Display + Debug + LowerExp,
    style: Style,
    precision: Option<usize>,
) -> String {
    match (style, precision) {
        (Style::Display, None) => format!("{value}"),
        (Style::Debug, None) => format!("{value:?}"),
        (Style::Exponent, None) => format!("{value:e}"),
        (Style::Exponent, Some(precision)) => format!("{value:.precision$e}"),
        (_, Some(precision)) => format!("{value:.precision$}"),
    }
}

impl Machine<'_> {
    fn printed(&mut self, at: Cell, width: u32) -> Step<u64> {
        let value = self.state.read_word(at, width)?;
        self.state.context.observe(&value, "the output")
    }

    fn text(&mut self, slice: &[Cell]) -> Step<String> {
        String::from_utf8(self.bytes(slice[0], slice[1].bits)?)
            .map_err(|_| unsupported("formatting a `str` that is not UTF-8"))
    }

    fn format_reference(&mut self, method: &str, arguments: &[Cell]) -> Step<Cell> {
        let (start, size) = (self.field(arguments[0], 0)?, self.number(arguments[0].plus(8), 64)?);
        find(method).ok_or_else(invalid)?.1(self, &[start, Cell::known(size), arguments[1]])
    }

    /// The letter and the width of the type whose method is running.
    fn subject(&self) -> Step<(char, u32)> {
        let mut name = self.frames.last().ok_or_else(invalid)?.function.subject.chars();
        let letter = name.next().ok_or_else(invalid)?;
        Ok((letter, name.as_str().parse().unwrap_or(self.state.pointer_width())))
    }

    /// Only decimal, which has no `prefix`, shows a sign.
    fn format_integer(
        &mut self,
        arguments: &[Cell],
        prefix: &str,
        digits: fn(u128) -> String,
    ) -> Step<Cell> {
        let ((letter, width), formatter) = (self.subject()?, self.formatter(arguments[1])?);
        let mut value = u128::from(self.printed(arguments[0], width.min(64))?);
        if width == 128 {
            let second = u128::from(self.printed(arguments[0].plus(8), 64)?);
            value = if self.state.shapes.layout.big_endian {
                value << 64 | second
            } else {
                second << 64 | value
            };
        }
        let is_negative = letter == 'i' && prefix.is_empty() && value >> (width - 1) != 0;
        let size =
            if is_negative { value.wrapping_neg() & u128::MAX >> (128 - width) } else { value };
        let prefix = if formatter.has(Formatter::ALTERNATE) { prefix } else { "" };
        self.pad_number(formatter, &[sign(&formatter, is_negative), prefix].concat(), &digits(size))
    }

    fn format_float(&mut self, arguments: &[Cell], style: Style) -> Step<Cell> {
        let ((_, width), formatter) = (self.subject()?, self.formatter(arguments[1])?);
        let cell @ Lane { bits, unknown, mark } = self.state.read_word(arguments[0], width)?;
        let widened = |bits: u64| {
            if width == 32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
        };
        // Neither the sign nor the payload of a NaN shows.
        if !mark.flaw.is_undefined() && widened(bits & !unknown).is_nan() {
            return self.pad_number(formatter, "", "NaN");
        }
        let value = widened(self.state.context.observe(&cell, "the output")?);
        let precision = formatter.has(Formatter::PRECISION).then_some(formatter.precision as usize);
        ensure(precision.is_none_or(|it| it < 1 << 15), || unsupported("so many digits"))?;
        let digits = match width {
            32 => float_text(value.abs() as f32, style, precision),
            _ => float_text(value.abs(), style, precision),
        };
        self.pad_number(formatter, sign(&formatter, value.is_sign_negative()), &digits)
    }

    fn pad_number(&mut self, formatter: Formatter, prefix: &str, digits: &str) -> Step<Cell> {
        let gap = (formatter.width as usize).saturating_sub(prefix.len() + digits.len());
        let zeros = "0".repeat(if formatter.has(Formatter::ZEROS) { gap } else { 0 });
        self.pad(formatter, &[prefix, &zeros, digits].concat(), RIGHT)
    }

    fn pad_text(&mut self, formatter: Cell, text: &str) -> Step<Cell> {
        let formatter = self.formatter(formatter)?;
        let most = if formatter.has(Formatter::PRECISION) {
            formatter.precision as usize
        } else {
            usize::MAX
        };
        self.pad(formatter, &String::from_iter(text.chars().take(most)), LEFT)
    }

    fn pad(&mut self, formatter: Formatter, text: &str, usual: u64) -> Step<Cell> {
        let gap = (formatter.width as usize).saturating_sub(text.chars().count());
        let asked = formatter.flags >> Formatter::ALIGNMENT_SHIFT & 3;
        let before = match if asked > CENTRE { usual } else { asked } {
            LEFT => 0,
            RIGHT => gap,
            _ => gap / 2,
        };
        let fill = character(formatter.flags & Formatter::FILL)?.to_string();
        let padded = [&fill.repeat(before), text, &fill.repeat(gap - before)].concat();
        self.write(formatter.writer, padded.as_bytes())
    }
}

fn sign(formatter: &Formatter, is_negative: bool) -> &'static str {
    match is_negative {
        true => "-",
        false if formatter.has(Formatter::PLUS) => "+",
        false => "",
    }
}
