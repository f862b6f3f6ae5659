//! What `Debug` uses for structs, tuples, lists, sets and maps.
//!
//! A builder is opaque to the program, so it holds what we need: the formatter and two numbers.

use super::writer::{Formatter, Sink};
use crate::halt::Step;
use crate::lane::Cell;
use crate::machine::Machine;
use crate::machine::library::Entry;

/// Where a vtable of `Debug` has `fmt`.
const FMT: u64 = 3;
/// The offsets of the count of entries, which stops at two, and of whether a tuple has no name.
const COUNT: u64 = 9;
const IS_UNNAMED: u64 = 10;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Struct,
    Tuple,
    /// Its bracket is written before any entry.
    Collection,
}

/// What stands before a value.
#[derive(Clone, Copy)]
enum Label<'a> {
    None,
    Name(&'a [Cell]),
    Key(&'a [Cell]),
}

pub(super) fn find(name: &str) -> Option<Entry> {
    use Form::{Collection, Struct, Tuple};
    Some(match name {
        "Formatter.debug_struct" | "Formatter.debug_tuple" => ("v:pppz", |m, a| {
            let name = m.bytes(a[2], a[3].bits)?;
            m.open(a[0], a[1], &name)
        }),
        "Formatter.debug_list" => ("v:pp", |m, a| m.open(a[0], a[1], b"[")),
        "Formatter.debug_set" | "Formatter.debug_map" => ("v:pp", |m, a| m.open(a[0], a[1], b"{")),
        "DebugStruct.field" => {
            ("p:ppzpp", |m, a| m.entry(a[0], Struct, Label::Name(&a[1..]), &a[3..]))
        }
        "DebugTuple.field" => ("p:ppp", |m, a| m.entry(a[0], Tuple, Label::None, &a[1..])),
        "DebugList.entry" | "DebugSet.entry" => {
            ("p:ppp", |m, a| m.entry(a[0], Collection, Label::None, &a[1..]))
        }
        "DebugMap.entry" => {
            ("p:ppppp", |m, a| m.entry(a[0], Collection, Label::Key(&a[1..]), &a[3..]))
        }
        "DebugStruct.finish" => ("b:p", |m, a| m.close(a[0], Struct, "}")),
        "DebugTuple.finish" => ("b:p", |m, a| m.close(a[0], Tuple, ")")),
        "DebugList.finish" => ("b:p", |m, a| m.close(a[0], Collection, "]")),
        "DebugSet.finish" | "DebugMap.finish" => ("b:p", |m, a| m.close(a[0], Collection, "}")),
        "Formatter.debug_struct_field1_finish" => ("b:ppzpzpp", derived::<1, true>),
        "Formatter.debug_struct_field2_finish" => ("b:ppzpzpppzpp", derived::<2, true>),
        "Formatter.debug_struct_field3_finish" => ("b:ppzpzpppzpppzpp", derived::<3, true>),
        "Formatter.debug_struct_field4_finish" => ("b:ppzpzpppzpppzpppzpp", derived::<4, true>),
        "Formatter.debug_struct_field5_finish" => ("b:ppzpzpppzpppzpppzpppzpp", derived::<5, true>),
        "Formatter.debug_tuple_field1_finish" => ("b:ppzpp", derived::<1, false>),
        "Formatter.debug_tuple_field2_finish" => ("b:ppzpppp", derived::<2, false>),
        "Formatter.debug_tuple_field3_finish" => ("b:ppzpppppp", derived::<3, false>),
        "Formatter.debug_tuple_field4_finish" => ("b:ppzpppppppp", derived::<4, false>),
        "Formatter.debug_tuple_field5_finish" => ("b:ppzpppppppppp", derived::<5, false>),
        "Formatter.debug_struct_fields_finish" => ("b:ppzpzpz", |m, a| {
            let mut fields = Vec::new();
            for at in (0..a[4].bits).map(|it| it * 2) {
                let size = Cell::known(m.number(a[3].plus(at * 8 + 8), 64)?);
                fields.extend([
                    m.field(a[3], at)?,
                    size,
                    m.field(a[5], at)?,
                    m.field(a[5], at + 1)?,
                ]);
            }
            m.whole(a, &fields, true)
        }),
        _ => return None,
    })
}

fn derived<const FIELDS: usize, const NAMED: bool>(
    machine: &mut Machine,
    arguments: &[Cell],
) -> Step<Cell> {
    machine.whole(arguments, &arguments[3..][..FIELDS * if NAMED { 4 } else { 2 }], NAMED)
}

impl Machine<'_> {
    /// `head` is the formatter and the name. A field is its name if it has one, and a `&dyn Debug`.
    fn whole(&mut self, head: &[Cell], fields: &[Cell], are_named: bool) -> Step<Cell> {
        let (builder, name) =
            (self.state.allocate_local(16, 8)?, self.bytes(head[1], head[2].bits)?);
        let (form, cells, bracket) =
            if are_named { (Form::Struct, 4, "}") } else { (Form::Tuple, 2, ")") };
        self.open(builder, head[0], &name)?;
        for field in fields.chunks_exact(cells) {
            let label = if are_named { Label::Name(field) } else { Label::None };
            self.entry(builder, form, label, &field[cells - 2..])?;
        }
        self.close(builder, form, bracket)
    }

    fn open(&mut self, builder: Cell, formatter: Cell, text: &[u8]) -> Step<Cell> {
        let writer = self.formatter(formatter)?.writer;
        self.set_field(builder, 0, formatter)?;
        self.set_field(builder, 1, Cell::ZERO)?;
        self.write_bytes(builder.plus(IS_UNNAMED), &[text.is_empty().into()])?;
        self.write(writer, text)
    }

    fn builder(&mut self, builder: Cell) -> Step<(Formatter, u8)> {
        let formatter = self.field(builder, 0)?;
        Ok((self.formatter(formatter)?, self.byte(builder.plus(COUNT))?))
    }

    fn entry(&mut self, builder: Cell, form: Form, label: Label, value: &[Cell]) -> Step<Cell> {
        let (formatter, count) = self.builder(builder)?;
        let is_pretty = formatter.has(Formatter::ALTERNATE);
        let before = match (form, is_pretty) {
            (_, true) if count > 0 => "",
            _ if count > 0 => ", ",
            (Form::Struct, false) => " { ",
            (Form::Struct, true) => " {\n",
            (Form::Tuple, false) => "(",
            (Form::Tuple, true) => "(\n",
            (Form::Collection, false) => "",
            (Form::Collection, true) => "\n",
        };
        self.write(formatter.writer, before.as_bytes())?;
        if is_pretty {
            self.with_sink(
                Sink::Indented { inner: formatter.writer, starts_line: true },
                |m, writer| {
                    m.labelled(Formatter { writer, ..formatter }, label, value)?;
                    m.write(writer, b",\n").map(drop)
                },
            )?;
        } else {
            self.labelled(formatter, label, value)?;
        }
        self.write_bytes(builder.plus(COUNT), &[count.min(1) + 1]).map(|()| builder)
    }

    fn labelled(&mut self, formatter: Formatter, label: Label, value: &[Cell]) -> Step {
        match label {
            Label::None => {}
            Label::Name(name) => {
                let name = self.bytes(name[0], name[1].bits)?;
                self.write(formatter.writer, &[&name[..], b": "].concat())?;
            }
            Label::Key(key) => {
                self.labelled(formatter, Label::None, key)?;
                self.write(formatter.writer, b": ")?;
            }
        }
        let method = self.field(value[1], FMT)?;
        self.format_value(method, value[0], formatter)
    }

    fn close(&mut self, builder: Cell, form: Form, bracket: &str) -> Step<Cell> {
        let (formatter, count) = self.builder(builder)?;
        let before = match form {
            Form::Struct | Form::Tuple if count == 0 => return Ok(Cell::ZERO),
            _ if formatter.has(Formatter::ALTERNATE) => "",
            Form::Struct => " ",
            Form::Tuple if count == 1 && self.byte(builder.plus(IS_UNNAMED))? != 0 => ",",
            _ => "",
        };
        self.write(formatter.writer, [before, bracket].concat().as_bytes())
    }
}
