//! Inputs and values as a report shows them.

use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use ir::{Module, Type};

use super::{Argument, Data, Grid, Input, Order, Pointer, Target};
use crate::compute::{format, literal};
use crate::shape::{Class, Form, Scalar, Shape, Shapes};
use crate::word::{Wide, Word};

/// A run of equal bytes this long is written as one.
const LONG_RUN: usize = 8;

/// `data` as a value of type `ty`: `-1`, `<1, poison>` or `&object1 + 4`.
pub fn describe(module: &Module, ty: &Type, data: &Data) -> String {
    let mut shapes = Shapes::new(module);
    match shapes.of(ty) {
        Ok(shape) => value(&shape, data, 0, shapes.layout.big_endian),
        Err(_) => contents(data),
    }
}

/// So many bytes of memory as one value: a pointer, poison, or a number.
pub(crate) fn describe_bytes(data: &Data, bytes: Range<usize>, big_endian: bool) -> String {
    let width = bytes.len() as u32 * 8;
    let text = lane(Scalar::integer(width), data, bytes.start, big_endian);
    match text.parse::<i64>() {
        Ok(number) if !(0..10).contains(&number) => {
            format!("{number} ({:#x})", number as u64 & u64::mask(width))
        }
        _ => text,
    }
}

pub(crate) fn object_name(input: &Input, index: usize) -> String {
    match input.objects.get(index).and_then(|it| it.global.as_ref()) {
        Some(name) => format!("@{name}"),
        None => format!("object{}", index + 1),
    }
}

fn value(shape: &Shape, data: &Data, at: usize, big_endian: bool) -> String {
    let mut items = Vec::new();
    match shape.form {
        Form::Scalar(scalar) => return lane(scalar, data, at, big_endian),
        Form::Vector(..) => shape.each_field(at, &mut |at, scalar| {
            items.push(lane(scalar, data, at, big_endian));
        }),
        _ => items.extend(
            shape.members().map(|it| value(&it.shape, data, at + it.offset as usize, big_endian)),
        ),
    }
    match shape.form {
        Form::Vector(..) => format!("<{}>", items.join(", ")),
        Form::Array(..) => format!("[{}]", items.join(", ")),
        _ if items.is_empty() => "nothing".into(),
        _ => format!("{{ {} }}", items.join(", ")),
    }
}

fn lane(scalar: Scalar, data: &Data, at: usize, big_endian: bool) -> String {
    let bytes = at..at + scalar.width.div_ceil(8) as usize;
    if let Some(pointer) = data.pointer_at(at) {
        return pointer.to_string();
    } else if data.poison.iter().any(|at| bytes.contains(&(*at as usize))) {
        return "poison".into();
    } else if scalar.width > Wide::WIDTH {
        return contents(data);
    }
    let number = |byte: &dyn Fn(usize) -> u8| {
        let push = |word: Wide, at| word.left(8) | Wide::of(byte(at).into());
        let all = bytes.clone();
        let whole =
            if big_endian { all.fold(Wide::ZERO, push) } else { all.rev().fold(Wide::ZERO, push) };
        whole & Wide::mask(scalar.width)
    };
    let bits = number(&|at| data.bytes.get(at).copied().unwrap_or(0));
    let (free, text) = (number(&|at| data.free_at(at)), literal::write(bits, scalar));
    match scalar.class {
        _ if free == Wide::mask(scalar.width) => "any value".into(),
        Class::Float(kind) if format::class(kind, bits.low()) & format::NAN_CLASSES != 0 => {
            if free == Wide::ZERO { format!("{text} (NaN)") } else { "any NaN".into() }
        }
        _ if free != Wide::ZERO => {
            format!(
                "{:#x} in the bits {:#x}",
                (bits & !free).low(),
                (free ^ Wide::mask(scalar.width)).low()
            )
        }
        Class::Float(kind) if text.starts_with("0x") => {
            format!("{text} ({:?})", format::to_host(kind, bits.low()))
        }
        Class::Pointer if bits == Wide::ZERO => "null".into(),
        _ => text,
    }
}

/// Bytes in the order of their addresses, with the pointers and the poison among them.
fn contents(data: &Data) -> String {
    let (mut items, mut at) = (Vec::new(), 0);
    while at < data.bytes.len() {
        let item = |at: usize| match data.pointer_at(at) {
            Some(pointer) => (format!("[{pointer}]"), usize::from(pointer.size).max(1)),
            None if data.poison.binary_search(&(at as u32)).is_ok() => ("poison".into(), 1),
            None => (format!("{:02x}", data.bytes[at]), 1),
        };
        let (text, size) = item(at);
        let run = (at..data.bytes.len()).step_by(size).take_while(|at| item(*at).0 == text).count();
        let count = if run >= LONG_RUN { run } else { 1 };
        items.push(if count > 1 { format!("{text}*{count}") } else { text });
        at += size * count;
    }
    items.join(" ")
}

impl Display for Pointer {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match &self.target {
            Target::Null => f.write_str("null")?,
            Target::Object(index) => write!(f, "&object{}", index + 1)?,
            Target::Global(name) => write!(f, "@{name}")?,
            Target::Callback(number) => write!(f, "@{}", Input::callback_name(*number))?,
            Target::Private => return f.write_str("the address of the module's own memory"),
        }
        match self.offset {
            0 => Ok(()),
            ..0 => write!(f, " - {}", self.offset.unsigned_abs()),
            _ => write!(f, " + {}", self.offset),
        }
    }
}

impl Display for Grid {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let counted = |sizes: [u32; 3], noun| match sizes {
            [1, 1, 1] => format!("1 {noun}"),
            [x, 1, 1] => format!("{x} {noun}s"),
            [x, y, z] => format!("{x}x{y}x{z} {noun}s"),
        };
        write!(
            f,
            "{} of {}",
            counted(self.groups, "group"),
            counted(self.group_size, "work-item")
        )?;
        match self.order {
            _ if self.work_items() == 1 => Ok(()),
            Order::Ascending => f.write_str(", run from the first to the last"),
            Order::Descending => f.write_str(", run from the last to the first"),
            Order::Shuffled(_) => f.write_str(", run in a shuffled order"),
        }
    }
}

impl Input {
    /// One line for each argument, object and reply.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.grid.map(|it| it.to_string()));
        lines.extend(self.arguments.iter().map(|it| self.argument(it)));
        for (index, object) in self.objects.iter().enumerate() {
            let (size, bytes) = (object.data.bytes.len(), contents(&object.data));
            let is_named = || self.references_to(index) > 0;
            lines.push(match &object.global {
                Some(_) if size == 0 && !is_named() => continue,
                Some(name) if is_named() => format!("object{} = @{name}: {bytes}", index + 1),
                Some(name) => format!("@{name} starts with the bytes {bytes}"),
                None if size == 1 => format!("object{} = 1 byte: {bytes}", index + 1),
                None => format!("object{} = {size} bytes: {bytes}", index + 1),
            });
        }
        for (callee, replies) in &self.replies {
            for (turn, reply) in (1..).zip(replies) {
                let caller = match replies.len() {
                    1 => format!("@{callee}"),
                    last if last == turn => format!("from call {turn} on, @{callee}"),
                    _ => format!("call {turn} of @{callee}"),
                };
                lines.extend(
                    match reply.result.bytes.len() {
                        0 => None,
                        size @ ..=8 => {
                            Some(describe_bytes(&reply.result, 0..size, self.big_endian))
                        }
                        _ => Some(format!("the bytes {}", contents(&reply.result))),
                    }
                    .map(|it| format!("{caller} returns {it}")),
                );
                for write in reply.writes.iter().filter(|it| !it.data.bytes.is_empty()) {
                    let (bytes, argument) = (contents(&write.data), write.argument + 1);
                    lines.push(format!("{caller} writes {bytes} through its argument {argument}"));
                }
            }
        }
        lines
    }

    /// The type is read anew, since an input outlives its module.
    fn argument(&self, Argument { name, ty, data }: &Argument) -> String {
        let order = if self.big_endian { "E" } else { "e" };
        let width = data.pointers.first().map_or(data.bytes.len(), |it| it.size.into());
        let pointer = if width == 4 { 32 } else { 64 };
        let text = format!(
            "target datalayout = \"{order}-p:{pointer}:{pointer}-i64:64\"\ndeclare {ty} @f()\n"
        );
        let module = Module::read(text).ok();
        let shown = module.as_ref().and_then(|module| {
            let ty = module.globals().next()?.function()?.return_type();
            let shape = Shapes::new(module).of(ty).ok()?;
            (shape.stored == data.bytes.len() as u64).then(|| describe(module, ty, data))
        });
        format!(
            "{ty} {name} = {}",
            shown.unwrap_or_else(|| format!("the bytes {}", contents(data)))
        )
    }
}

impl Display for Input {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let lines = self.lines();
        if lines.is_empty() { f.write_str("no arguments") } else { f.write_str(&lines.join("; ")) }
    }
}
