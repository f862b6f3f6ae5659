//! Writing to `std::cout`, `std::cerr` and `std::clog`, which keep in step with `<stdio.h>`.

use ir::FloatKind;

use crate::compute::format::to_quad;
use crate::ending::Limit;
use crate::halt::{Step, ensure, over, unsupported};
use crate::lane::Cell;
use crate::lower::ostream::{FILL, FLAGS, PRECISION, WIDTH, is_ostream};
use crate::lower::plain_name;
use crate::machine::Machine;
use crate::machine::library::{Entry, decimal};
use crate::memory::Kind;
use crate::word::{Word, signed};

const BOOLALPHA: u64 = 0x1;
const DECIMAL: u64 = 0x2;
const FIXED: u64 = 0x4;
const HEXADECIMAL: u64 = 0x8;
const INTERNAL: u64 = 0x10;
const LEFT: u64 = 0x20;
const OCTAL: u64 = 0x40;
const RIGHT: u64 = 0x80;
const SCIENTIFIC: u64 = 0x100;
const SHOWBASE: u64 = 0x200;
const SHOWPOINT: u64 = 0x400;
const SHOWPOS: u64 = 0x800;
const UPPERCASE: u64 = 0x4000;

pub(super) fn find(name: &str) -> Option<Entry> {
    // A number goes to `operator<<`, or to the member that it calls if it was inlined.
    let inner = name.strip_prefix("_ZNSo9_M_insertI").and_then(|it| it.strip_suffix("EERSoT_"));
    Some(match inner.or(name.strip_prefix("_ZNSolsE")).unwrap_or(name) {
        _ if !name.starts_with("_Z") => return None,
        "b" => ("p:pb", |m, a| match m.flags(a[0])? & BOOLALPHA {
            0 => m.insert_integer(a, 64, true),
            _ => m.insert(a[0], if a[1].bits == 0 { b"false" } else { b"true" }),
        }),
        "s" => ("p:ps", |m, a| m.insert_integer(a, 16, true)),
        "t" => ("p:ps", |m, a| m.insert_integer(a, 16, false)),
        "i" => ("p:pi", |m, a| m.insert_integer(a, 32, true)),
        "j" => ("p:pi", |m, a| m.insert_integer(a, 32, false)),
        "l" | "x" => ("p:pq", |m, a| m.insert_integer(a, 64, true)),
        "m" | "y" => ("p:pq", |m, a| m.insert_integer(a, 64, false)),
        "f" => ("p:pf", |m, a| m.insert_float(a, FloatKind::Float)),
        "d" => ("p:pd", |m, a| m.insert_float(a, FloatKind::Double)),
        "PFRSoS_E" => ("p:pp", |m, a| m.call_back(a[1], "p:p", &a[..1])),
        "_ZSt16__ostream_insertIcSt11char_traitsIcEERSt13basic_ostreamIT_T0_ES6_PKS3_l" => {
            ("p:ppq", |m, a| m.bytes(a[1], a[2].bits).and_then(|text| m.insert(a[0], &text)))
        }
        "_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc" => {
            ("p:pp", |m, a| m.string(a[1], u64::MAX).and_then(|text| m.insert(a[0], &text)))
        }
        "_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_c" => {
            ("p:pc", |m, a| m.insert(a[0], &[a[1].bits as u8]))
        }
        "_ZSt4endlIcSt11char_traitsIcEERSt13basic_ostreamIT_T0_ES6_" => {
            ("p:p", |m, a| m.put(a[0], b"\n"))
        }
        "_ZNSo3putEc" => ("p:pc", |m, a| m.put(a[0], &[a[1].bits as u8])),
        "_ZNSo5writeEPKcl" => {
            ("p:ppq", |m, a| m.bytes(a[1], a[2].bits).and_then(|text| m.put(a[0], &text)))
        }
        "_ZNSo5flushEv" => ("p:p", |m, a| m.put(a[0], b"")),
        "_ZNSt8ios_base4InitC1Ev" | "_ZNSt8ios_base4InitD1Ev" => ("v:p", |_, _| Ok(Cell::ZERO)),
        _ => return None,
    })
}

impl Machine<'_> {
    /// Whether it is `std::cout`, and not one of the two for errors.
    fn is_cout(&mut self, stream: Cell) -> Step<bool> {
        let state = &mut self.state;
        let object =
            &state.memory.objects[state.memory.find(stream, "output", &mut state.context)?];
        let item = match object.kind {
            Kind::Variable { symbol, .. } if object.address == stream.bits => {
                state.module.item(symbol)
            }
            _ => None,
        };
        let name = item.map(|it| plain_name(it.name())).filter(|it| is_ostream(it));
        Ok(name.ok_or_else(|| unsupported("a stream of the program's own"))? == "_ZSt4cout")
    }

    fn put(&mut self, stream: Cell, text: &[u8]) -> Step<Cell> {
        let text = if self.is_cout(stream)? { text } else { b"" };
        self.print(None, text).map(|()| stream)
    }

    fn flags(&mut self, stream: Cell) -> Step<u64> {
        self.is_cout(stream)?;
        let flags = self.number(stream.plus(FLAGS), 32)?;
        ensure(flags & (INTERNAL | SHOWBASE) == 0, || {
            unsupported("`std::internal` or `std::showbase`")
        })?;
        Ok(flags)
    }

    /// The width or the precision. A negative one is none.
    fn setting(&mut self, stream: Cell, offset: u64) -> Step<Option<usize>> {
        let setting = usize::try_from(self.number(stream.plus(offset), 64)? as i64).ok();
        ensure(setting <= Some(self.state.context.limits.output), || over(Limit::Output))?;
        Ok(setting)
    }

    /// Pads to the stream's width, which lasts for one value.
    fn insert(&mut self, stream: Cell, text: &[u8]) -> Step<Cell> {
        let is_left = self.flags(stream)? & (LEFT | RIGHT) == LEFT;
        let gap = self.setting(stream, WIDTH)?.unwrap_or(0).saturating_sub(text.len());
        let fill = vec![self.byte(stream.plus(FILL))?; gap];
        self.state.context.spend(8 + gap as u64 / 4)?;
        self.state.write_word(stream.plus(WIDTH), 64, Cell::ZERO)?;
        self.put(stream, &if is_left { [text, &fill] } else { [&fill, text] }.concat())
    }

    fn insert_number(
        &mut self,
        stream: Cell,
        is_negative: Option<bool>,
        digits: &str,
    ) -> Step<Cell> {
        let flags = self.flags(stream)?;
        let sign = match is_negative {
            Some(true) => "-",
            Some(false) if flags & SHOWPOS != 0 => "+",
            _ => "",
        };
        let text = [sign, digits].concat();
        let text = if flags & UPPERCASE != 0 { text.to_ascii_uppercase() } else { text };
        self.insert(stream, text.as_bytes())
    }

    fn insert_integer(&mut self, arguments: &[Cell], width: u32, is_signed: bool) -> Step<Cell> {
        let (stream, value) = (arguments[0], arguments[1].bits);
        let (is_negative, digits) = match self.flags(stream)? & (DECIMAL | HEXADECIMAL | OCTAL) {
            HEXADECIMAL => (None, format!("{value:x}")),
            OCTAL => (None, format!("{value:o}")),
            _ if is_signed => {
                (Some(value.is_negative(width)), signed(value, width).unsigned_abs().to_string())
            }
            _ => (None, value.to_string()),
        };
        self.insert_number(stream, is_negative, &digits)
    }

    fn insert_float(&mut self, arguments: &[Cell], kind: FloatKind) -> Step<Cell> {
        let (stream, value) = (arguments[0], to_quad(kind, arguments[1].bits.into()));
        let flags = self.flags(stream)?;
        let letter = match flags & (FIXED | SCIENTIFIC) {
            0 => b'g',
            FIXED if flags & UPPERCASE == 0 => b'f',
            SCIENTIFIC => b'e',
            _ => return Err(unsupported("this format of a float")),
        };
        let text = decimal::format(
            value,
            letter,
            self.setting(stream, PRECISION)?,
            flags & SHOWPOINT != 0,
        );
        self.state.context.spend(text.work)?;
        self.insert_number(stream, Some(text.is_negative), &text.digits)
    }
}
