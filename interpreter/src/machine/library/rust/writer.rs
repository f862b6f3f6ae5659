//! A `Formatter`, and the `dyn Write` behind it, which is the program's or one of ours.

use std::ops::RangeInclusive;

use bstr::ByteSlice;
use ir::ItemKind;

use crate::ending::Limit;
use crate::halt::{Step, ensure, invalid, over, unsupported};
use crate::lane::Cell;
use crate::machine::Machine;
use crate::machine::library::Entry;
use crate::memory::Kind;
use crate::state::State;

/// The minor versions whose `Arguments`, `Formatter` and `String` have the layouts used here.
const KNOWN_RELEASES: RangeInclusive<u32> = 93..=97;
const FIRST_METHOD: u64 = 3;
/// `write_str`, `write_char` and `write_fmt`, which inlined code calls through the vtable.
const METHODS: [Entry; 3] = [
    ("b:ppz", |m, a| {
        let text = m.bytes(a[1], a[2].bits)?;
        m.write(m.own_writer(a[0]), &text)
    }),
    ("b:pi", |m, a| m.write(m.own_writer(a[0]), character(a[1].bits)?.to_string().as_bytes())),
    ("b:ppp", |m, a| m.write_arguments(m.own_writer(a[0]), a[1], a[2])),
];

#[derive(Default)]
pub(in crate::machine) struct Writers {
    release: Option<u32>,
    vtable: Option<Cell>,
    methods: Vec<Cell>,
    /// Those that are in use, by the address that stands for each.
    sinks: Vec<(u64, Sink)>,
}

pub(super) enum Sink {
    Output,
    Errors,
    Text(Vec<u8>),
    /// For `{:#?}`.
    Indented {
        inner: Writer,
        starts_line: bool,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Writer {
    pub data: Cell,
    pub vtable: Cell,
}

#[derive(Clone, Copy)]
pub(super) struct Formatter {
    pub writer: Writer,
    /// The fill character is in the low bits.
    pub flags: u64,
    pub width: u64,
    pub precision: u64,
}

impl Writers {
    pub fn method_at(&self, pointer: Cell) -> Option<Entry> {
        let index =
            self.methods.iter().position(|it| it.bits == pointer.bits && pointer.is_pointer())?;
        METHODS.get(index).copied()
    }
}

impl Formatter {
    pub const FILL: u64 = (1 << 21) - 1;
    pub const PLUS: u64 = 1 << 21;
    pub const ALTERNATE: u64 = 1 << 23;
    pub const ZEROS: u64 = 1 << 24;
    pub const PRECISION: u64 = 1 << 28;
    pub const ALIGNMENT_SHIFT: u32 = 29;

    pub fn plain(writer: Writer) -> Formatter {
        let flags = u64::from(b' ') | 3 << Formatter::ALIGNMENT_SHIFT;
        Formatter { writer, flags, width: 0, precision: 0 }
    }

    pub fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }
}

pub(super) fn character(bits: u64) -> Step<char> {
    char::from_u32(bits as u32).ok_or_else(|| unsupported("formatting a `char` that is not valid"))
}

impl Machine<'_> {
    /// Gives the minor version. A module that names none, as a reduced one may not, is taken for
    /// the oldest that is known, and has had its prototypes checked.
    pub(super) fn check_rust_release(&mut self) -> Step<u32> {
        let module = self.state.module;
        let minor = *self.library.rust.release.get_or_insert_with(|| {
            let named = module.items_of(ItemKind::Metadata).find_map(|item| {
                let version = item.text.split_once_str("rustc version 1.")?.1;
                version.split_once_str(".")?.0.to_str().ok()?.parse().ok()
            });
            named.unwrap_or(*KNOWN_RELEASES.start())
        });
        ensure(KNOWN_RELEASES.contains(&minor) && self.state.pointer_width() == 64, || {
            unsupported("the library of this release of Rust, or for this target")
        })?;
        Ok(minor)
    }

    pub(super) fn formatter(&mut self, at: Cell) -> Step<Formatter> {
        self.check_rust_release()?;
        Ok(Formatter {
            writer: Writer { data: self.field(at, 0)?, vtable: self.field(at, 1)? },
            flags: self.number(at.plus(16), 32)?,
            width: self.number(at.plus(20), 16)?,
            precision: self.number(at.plus(22), 16)?,
        })
    }

    /// Calls the `fmt` method of a value.
    pub(super) fn format_value(&mut self, method: Cell, value: Cell, formatter: Formatter) -> Step {
        let Formatter { writer, flags, width, precision } = formatter;
        let (kept, at) = (self.state.locals.len(), self.state.allocate_local(24, 8)?);
        self.set_field(at, 0, writer.data)?;
        self.set_field(at, 1, writer.vtable)?;
        for (offset, bits, value) in [(16, 32, flags), (20, 16, width), (22, 16, precision)] {
            self.state.write_word(at.plus(offset), bits, Cell::known(value))?;
        }
        let result = self.call_back(method, "b:pp", &[value, at])?;
        self.state.free_locals(kept);
        self.require_ok(result)
    }

    /// Gives `Ok`, as the program sees it.
    pub(super) fn write(&mut self, writer: Writer, text: &[u8]) -> Step<Cell> {
        self.state.context.spend(1 + text.len() as u64 / 4)?;
        let sinks = &mut self.library.rust.sinks;
        match sinks.iter_mut().find(|it| it.0 == writer.data.bits).map(|it| &mut it.1) {
            _ if text.is_empty() => {}
            Some(Sink::Output) => self.print(None, text)?,
            Some(Sink::Errors) => self.print(None, b"")?,
            Some(Sink::Text(all)) => {
                ensure(all.len() + text.len() <= self.state.context.limits.output, || {
                    over(Limit::Output)
                })?;
                all.extend(text);
            }
            Some(Sink::Indented { inner, starts_line }) => {
                let (inner, mut indented) = (*inner, Vec::new());
                for line in text.lines_with_terminator() {
                    indented.extend([if *starts_line { b"    " } else { &b""[..] }, line].concat());
                    *starts_line = line.ends_with(b"\n");
                }
                self.write(inner, &indented)?;
            }
            None => {
                let (kept, size) = (self.state.locals.len(), text.len() as u64);
                let (copy, method) =
                    (self.state.allocate_local(size, 1)?, self.field(writer.vtable, FIRST_METHOD)?);
                self.write_bytes(copy, text)?;
                let result =
                    self.call_back(method, "b:ppz", &[writer.data, copy, Cell::known(size)])?;
                self.state.free_locals(kept);
                self.require_ok(result)?;
            }
        }
        Ok(Cell::ZERO)
    }

    /// Lends a writer of ours to `work`, and gives the text if it keeps any.
    pub(super) fn with_sink(
        &mut self,
        sink: Sink,
        work: impl FnOnce(&mut Self, Writer) -> Step,
    ) -> Step<Vec<u8>> {
        self.make_vtable()?;
        let (kept, data) = (self.state.locals.len(), self.state.allocate_local(1, 1)?);
        self.library.rust.sinks.push((data.bits, sink));
        let result = work(self, self.own_writer(data));
        let (_, sink) = self.library.rust.sinks.pop().ok_or_else(invalid)?;
        result?;
        self.state.free_locals(kept);
        Ok(if let Sink::Text(text) = sink { text } else { Vec::new() })
    }

    fn own_writer(&self, data: Cell) -> Writer {
        Writer { data, vtable: self.library.rust.vtable.unwrap_or(Cell::ZERO) }
    }

    fn make_vtable(&mut self) -> Step {
        let (writers, State { memory, context, shapes, .. }) =
            (&mut self.library.rust, &mut self.state);
        if writers.vtable.is_none() {
            let methods = METHODS.iter().map(|_| memory.allocate(Kind::Library, 1, 1, context));
            writers.methods = methods.collect::<Step<_>>()?;
            let vtable = memory.allocate(Kind::Library, 48, 8, context)?;
            let words = [0, 0, 1].map(Cell::known).into_iter().chain(writers.methods.clone());
            for (index, word) in words.enumerate() {
                memory.fresh(vtable).write(index * 8, 64, word, &shapes.layout, context)?;
            }
            writers.vtable = Some(vtable);
        }
        Ok(())
    }

    fn require_ok(&self, result: Cell) -> Step {
        let is_ok = self.state.context.observe(&result, "the result of formatting")? == 0;
        ensure(is_ok, || unsupported("formatting that fails"))
    }
}
