//! The conversions of `printf`. An argument that is missing or of the wrong type is undefined.

use std::ops::Range;

use bstr::ByteSlice;
use ir::FloatKind;

use super::string::string_span;
use super::{Machine, decimal};
use crate::compute::format::to_quad;
use crate::ending::Limit;
use crate::halt::{Step, ensure, over, undefined, unsupported};
use crate::lane::{Cell, Lane};
use crate::shape::{Class, Form, Scalar};
use crate::state::join;
use crate::word::{Wide, Word, signed};

pub(super) enum Arguments {
    /// The index of the next variadic argument of the running function.
    Passed(usize),
    /// A `va_list`.
    List(Cell),
}

struct Conversion<'f> {
    flags: &'f [u8],
    is_left: bool,
    width: usize,
    precision: Option<usize>,
    length: &'f [u8],
    letter: u8,
}

fn take<'f>(text: &mut &'f [u8], set: &[u8]) -> &'f [u8] {
    let (taken, rest) = text.split_at(text.find_not_byteset(set).unwrap_or(text.len()));
    *text = rest;
    taken
}

fn skip(text: &mut &[u8], byte: u8) -> bool {
    text.first() == Some(&byte) && text.split_off_first().is_some()
}

impl Machine<'_> {
    /// The text, and the addresses of the strings that were read for it.
    pub(super) fn format(
        &mut self,
        start: Cell,
        mut arguments: Arguments,
    ) -> Step<(Vec<u8>, Vec<Range<u64>>)> {
        let (format, mut text) = (self.string(start, u64::MAX)?, Vec::new());
        let mut sources = vec![string_span(start, &format, u64::MAX)];
        let mut rest = format.as_slice();
        while let Some((before, after)) = rest.split_once_str("%") {
            text.extend(before);
            rest = after;
            let conversion = self.conversion(&mut rest, &mut arguments)?;
            let (prefix, body, takes_zeros) =
                self.convert(&conversion, &mut arguments, &mut sources)?;
            let gap = conversion.width.saturating_sub(prefix.len() + body.len());
            let (spaces, zeros) = (b" ".repeat(gap), b"0".repeat(gap));
            text.extend(match conversion.is_left {
                true => [prefix.as_bytes(), &body, &spaces].concat(),
                false if takes_zeros && conversion.flags.contains(&b'0') => {
                    [prefix.as_bytes(), &zeros, &body].concat()
                }
                false => [&spaces, prefix.as_bytes(), &body].concat(),
            });
            self.state.context.spend(8 + (gap + body.len()) as u64 / 4)?;
            ensure(text.len() <= self.state.context.limits.output, || over(Limit::Output))?;
        }
        text.extend(rest);
        Ok((text, sources))
    }

    fn conversion<'f>(
        &mut self,
        text: &mut &'f [u8],
        arguments: &mut Arguments,
    ) -> Step<Conversion<'f>> {
        let mut number = |text: &mut &[u8]| {
            let number = match skip(text, b'*') {
                true => i128::from(self.integer(arguments, 32)? as i32),
                false => {
                    ir::integer(&[b"0", take(text, b"0123456789")].concat()).unwrap_or(i128::MAX)
                }
            };
            ensure(number.unsigned_abs() <= self.state.context.limits.output as u128, || {
                over(Limit::Output)
            })?;
            Step::Ok(number)
        };
        let (flags, width) = (take(text, b"-+ #0'"), number(text)?);
        let precision = if skip(text, b'.') { usize::try_from(number(text)?).ok() } else { None };
        let length = take(text, b"hlLqjzt");
        let letter = *text
            .split_off_first()
            .ok_or_else(|| undefined("a format ends inside a conversion"))?;
        let is_left = width < 0 || flags.contains(&b'-');
        Ok(Conversion {
            flags,
            is_left,
            width: width.unsigned_abs() as usize,
            precision,
            length,
            letter,
        })
    }

    /// The sign or base, the rest, and whether zeros may pad between the two.
    fn convert(
        &mut self,
        conversion: &Conversion,
        arguments: &mut Arguments,
        sources: &mut Vec<Range<u64>>,
    ) -> Step<(String, Vec<u8>, bool)> {
        let Conversion { flags, precision, length, letter, .. } = *conversion;
        let (pointer_width, is_alternate) = (self.state.pointer_width(), flags.contains(&b'#'));
        let sign = |is_negative| match is_negative {
            true => "-",
            false if flags.contains(&b'+') => "+",
            false if flags.contains(&b' ') => " ",
            false => "",
        };
        let plain = |text: Vec<u8>| Ok((String::new(), text, false));
        let pointer = Scalar { width: pointer_width, class: Class::Pointer };
        match (letter, length) {
            (b'%', b"") => plain(vec![b'%']),
            (b'c', b"") => plain(vec![self.integer(arguments, 8)? as u8]),
            (b's', b"") => {
                let string = self.argument(arguments, pointer)?[0];
                let most = precision.map_or(u64::MAX, |it| it as u64);
                let text = self.string(string, most)?;
                sources.push(string_span(string, &text, most));
                plain(text)
            }
            (b'p', b"") => {
                let address = self.argument(arguments, pointer)?[0];
                let address = self.state.context.observe(&address, "the output")?;
                plain(if address == 0 { "(nil)".into() } else { format!("{address:#x}").into() })
            }
            (
                b'd' | b'i' | b'u' | b'o' | b'x' | b'X',
                b"" | b"h" | b"hh" | b"l" | b"ll" | b"q" | b"j" | b"z" | b"t",
            ) => {
                let width = match length {
                    b"" | b"h" | b"hh" => 32 >> length.len(),
                    b"l" | b"z" | b"t" => pointer_width,
                    _ => 64,
                };
                let value = self.integer(arguments, width)?;
                let (prefix, mut digits) = match letter {
                    b'd' | b'i' => (
                        sign(value.is_negative(width)),
                        signed(value, width).unsigned_abs().to_string(),
                    ),
                    b'u' => ("", value.to_string()),
                    b'o' => ("", format!("{value:o}")),
                    b'x' => {
                        (if is_alternate && value != 0 { "0x" } else { "" }, format!("{value:x}"))
                    }
                    _ => (if is_alternate && value != 0 { "0X" } else { "" }, format!("{value:X}")),
                };
                digits.truncate(if value == 0 { 0 } else { digits.len() });
                let needs_zero = usize::from(letter == b'o' && is_alternate);
                let zeros = precision.unwrap_or(1).saturating_sub(digits.len()).max(needs_zero);
                Ok((prefix.into(), ("0".repeat(zeros) + &digits).into(), precision.is_none()))
            }
            (b'f' | b'F' | b'e' | b'E' | b'g' | b'G', b"" | b"l" | b"L")
            | (b'a' | b'A', b"" | b"l") => {
                let (kind, width) =
                    if length == b"L" { self.long_double()? } else { (FloatKind::Double, 64) };
                let cells =
                    self.argument(arguments, Scalar { width, class: Class::Float(kind) })?;
                let lane: Lane<Wide> = join(cells.into_iter(), self.state.context.site);
                let value = to_quad(kind, self.state.context.observe(&lane, "the output")?.low());
                let text =
                    decimal::format(value, letter.to_ascii_lowercase(), precision, is_alternate);
                self.state.context.spend(text.work)?;
                let base =
                    if text.is_finite && letter.eq_ignore_ascii_case(&b'a') { "0x" } else { "" };
                let cased = |text: &str| {
                    if letter.is_ascii_uppercase() {
                        text.to_ascii_uppercase()
                    } else {
                        text.into()
                    }
                };
                Ok((
                    cased(&[sign(text.is_negative), base].concat()),
                    cased(&text.digits).into(),
                    text.is_finite,
                ))
            }
            _ => Err(unsupported(format!(
                "the conversion `%{}{}`",
                length.as_bstr(),
                letter.escape_ascii()
            ))),
        }
    }

    fn integer(&mut self, arguments: &mut Arguments, width: u32) -> Step<u64> {
        let Lane { bits, unknown, mark } =
            self.argument(arguments, Scalar::integer(width.max(32)))?[0];
        let mask = u64::mask(width);
        self.state.context.observe(&Lane::marked(bits & mask, unknown & mask, mark), "the output")
    }

    fn argument(&mut self, arguments: &mut Arguments, wanted: Scalar) -> Step<Vec<Cell>> {
        let index = match arguments {
            Arguments::List(list) => return self.next_in_argument(list, wanted),
            Arguments::Passed(index) => index,
        };
        let argument = self.frames.last().and_then(|frame| frame.variadic.get(*index));
        let argument =
            argument.ok_or_else(|| undefined("a format asks for more arguments than there are"))?;
        *index += 1;
        // A `long` may stand for an `int` where each has a whole register.
        let fits = |given: Scalar| match (given.class, wanted.class) {
            (Class::Float(_), _) | (_, Class::Float(_)) => given == wanted,
            _ => {
                given.width == wanted.width
                    || (given.width, wanted.width, self.state.pointer_width()) == (64, 32, 64)
            }
        };
        ensure(
            matches!(argument.shape.form, Form::Scalar(given) if fits(given))
                && argument.byval.is_none(),
            || undefined("an argument is not of the type that its format asks for"),
        )?;
        Ok(argument.cells.clone())
    }
}
