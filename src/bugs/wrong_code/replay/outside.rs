//! Writes the outside of a call window: `main`, and a stub for each library call.

use std::collections::{BTreeMap, BTreeSet};

use ir::{FloatKind, Function, Instruction, InstructionId, PartKind, Role, Span, Symbol, Type};

use super::trace::{Data, Owner, Place, STRAY, Trace};
use super::window::{CallWindow, ExternalCall, Next};
use crate::bugs::wrong_code::code::{BYTE, Code, bytes_type, global, spelled, string, text};

/// Starts the name of everything that a replay adds, but for `main`.
pub const PREFIX: &str = "replay.";
pub const OLD_MAIN: &str = "@original.main";
/// Stray addresses this close are taken to be in one object.
const STRAY_GAP: u64 = 1024;
const MOST_ALIGNMENT: u64 = 64;

pub struct Outside<'a> {
    pub code: Code<'a>,
    /// The allocas whose address the outside needs, each with the variable that must hold it.
    pub slots: BTreeMap<(Symbol, InstructionId), String>,
    trace: &'a Trace,
    window: &'a CallWindow,
    /// The start and end of each stray object.
    strays: BTreeMap<u64, u64>,
    defined: BTreeSet<Place>,
}

impl<'a> Outside<'a> {
    pub fn new(code: Code<'a>, trace: &'a Trace, window: &'a CallWindow) -> Self {
        let mut strays = BTreeMap::<u64, u64>::new();
        for (start, length) in &window.strays {
            let end = start.saturating_add(length + MOST_ALIGNMENT);
            match strays.last_entry().filter(|last| start.saturating_sub(STRAY_GAP) <= *last.get())
            {
                Some(mut last) => _ = last.insert(end.max(*last.get())),
                None => _ = strays.insert((start - 1) & !(MOST_ALIGNMENT - 1), end),
            }
        }
        Self { code, slots: BTreeMap::new(), trace, window, strays, defined: BTreeSet::new() }
    }

    /// `marks` go after each call of `function`.
    pub fn main(&mut self, function: &Function, marks: &str) -> String {
        let (header, result) = (&function.header, function.return_type());
        let start = header.main_type().map_or(0, |(span, _)| span.start);
        let leading = header.parts.iter().filter(|part| part.span.end <= start);
        let leading = leading.filter(|part| part.kind != PartKind::Linkage);
        let leading: String = leading.map(|part| text(header.at(part.span)) + " ").collect();
        let signature = self.code.module.item(function.symbol).and_then(ir::Item::value_type);
        let ty = signature.filter(|_| header.variadic).unwrap_or(result.clone());
        let callee = format!("call {leading}{} {}", spelled(&ty), self.name(function.symbol));
        for external in self.window.externals.iter().filter(|external| external.call.is_none()) {
            self.act(external);
            let Next::Call(arguments) = &external.next else { break };
            let arguments = function.typed_parameters().zip(arguments).map(|((_, it), data)| {
                let marked =
                    text(header.at(Span::new(it.whole.start, it.span.start.max(it.whole.start))));
                let marked = if it.span.is_empty() { text(header.at(it.whole)) } else { marked };
                format!("{} {}", marked.trim_end(), self.value(&it.ty, data))
            });
            let call = format!("{callee}({}){marks}", arguments.collect::<Vec<_>>().join(", "));
            match result {
                Type::Void => self.code.line(call),
                ty => {
                    let value = self.code.value(call);
                    self.code.print(ty, &value);
                }
            }
        }
        format!("define i32 @main() {{\n{}  ret i32 0\n}}\n", self.code.take())
    }

    /// A function that does, call by call, what `call` did. Being weak, it tells the optimiser
    /// no more than a declaration does.
    pub fn stub(&mut self, name: &str, call: &Instruction, externals: &[&ExternalCall]) -> String {
        let result = self.code.module.result_type(call).unwrap_or(Type::Void);
        let mut parameters = Vec::new();
        for (at, argument) in call.operands_in(Role::Argument).enumerate() {
            parameters.push(format!("{} %a{at}", spelled(&argument.ty)));
            self.code.print(&argument.ty, &format!("%a{at}"));
        }
        let start = self.code.take();
        let mut cases: Vec<String> =
            externals.iter().map(|external| self.case(external, &result)).collect();
        // The last case also serves all later calls.
        while matches!(&cases[..], [.., before, last] if before == last) {
            cases.pop();
        }
        let last = cases.pop().unwrap_or_default();
        if !cases.is_empty() {
            let counter =
                format!("{} {name}.calls", spelled(&self.code.pointer_to(&Type::Integer(32))));
            self.code.entities.push(format!("{name}.calls = global i32 0\n"));
            let count = self.code.value(format_args!("load i32, {counter}"));
            let next = self.code.value(format_args!("add i32 {count}, 1"));
            self.code.line(format_args!("store i32 {next}, {counter}"));
            let targets: String =
                (0..cases.len()).map(|at| format!("    i32 {at}, label %call{at}\n")).collect();
            self.code.line(format_args!("switch i32 {count}, label %last [\n{targets}  ]"));
            self.code
                .text
                .extend(cases.iter().enumerate().map(|(at, case)| format!("call{at}:\n{case}")));
            self.code.text += "last:\n";
        }
        let (result, parameters) = (spelled(&result), parameters.join(", "));
        format!(
            "define weak {result} {name}({parameters}) {{\n{start}{}{last}}}\n",
            self.code.take()
        )
    }

    fn case(&mut self, external: &ExternalCall, result: &Type) -> String {
        self.act(external);
        match &external.next {
            Next::Return(Some(data)) => {
                let value = self.value(result, data);
                self.code.line(format_args!("ret {} {value}", spelled(result)));
            }
            Next::Return(None) if *result == Type::Void => self.code.line("ret void"),
            _ => self.code.exit(),
        }
        self.code.take()
    }

    fn act(&mut self, external: &ExternalCall) {
        for (place, ty) in &external.prints {
            let address = self.typed_address(*place, ty);
            let value = self.code.value(format_args!("load {}, {address}, align 1", spelled(ty)));
            self.code.print(ty, &value);
        }
        let bytes: Vec<_> = external.bytes.iter().collect();
        for run in bytes.chunk_by(|(one, _), (next, _)| one.plus(1) == **next) {
            let bytes: Vec<u8> = run.iter().map(|(_, byte)| **byte).collect();
            let (ty, value) = match bytes.len() as u32 {
                size @ (1 | 2 | 4 | 8) => (Type::Integer(8 * size), integer(&bytes, 8 * size)),
                size => (bytes_type(size.into()), string(&bytes)),
            };
            self.store(&ty, &value, *run[0].0);
        }
        let pointer = self.code.pointer_to(&BYTE);
        for (place, target) in &external.pointers {
            let value = self.address(*target, &pointer);
            self.store(&pointer, &value, *place);
        }
    }

    fn store(&mut self, ty: &Type, value: &str, place: Place) {
        let address = self.typed_address(place, ty);
        self.code.line(format_args!("store {} {value}, {address}, align 1", spelled(ty)));
    }

    fn value(&mut self, ty: &Type, data: &Data) -> String {
        let word = bits(&data.bytes) as u64;
        match (ty, &data.pointers[..]) {
            (Type::Pointer { .. }, [(_, target)]) => self.address(*target, ty),
            (Type::Pointer { .. }, _) if word == 0 => "null".into(),
            (Type::Pointer { .. }, _) => format!("inttoptr (i64 {word} to {})", spelled(ty)),
            (Type::Integer(width @ ..=128), []) => integer(&data.bytes, *width),
            (Type::Float(FloatKind::Double), _) => format!("0x{word:016X}"),
            (Type::Float(FloatKind::Float), _) => {
                format!("0x{:016X}", f64::from(f32::from_bits(word as u32)).to_bits())
            }
            _ => self.through_memory(ty, data),
        }
    }

    /// Memory knows how the target lays out a type, so we need not.
    fn through_memory(&mut self, ty: &Type, data: &Data) -> String {
        let name = format!("@{PREFIX}value.{}", self.code.entities.len());
        let (array, pointer) = (bytes_type(data.bytes.len() as u64), self.code.pointer_to(&BYTE));
        self.code.entities.push(format!(
            "{name} = global {} {}\n",
            spelled(&array),
            string(&data.bytes)
        ));
        for (offset, target) in &data.pointers {
            let (value, slot) = (self.address(*target, &pointer), self.code.pointer_to(&pointer));
            let address = self.constant_address(&name, &array, *offset, &slot);
            let (pointer, slot) = (spelled(&pointer), spelled(&slot));
            self.code.line(format_args!("store {pointer} {value}, {slot} {address}, align 1"));
        }
        let pointer = self.code.pointer_to(ty);
        let address = self.constant_address(&name, &array, 0, &pointer);
        self.code.value(format_args!(
            "load {}, {} {address}, align 1",
            spelled(ty),
            spelled(&pointer)
        ))
    }

    fn typed_address(&mut self, place: Place, pointee: &Type) -> String {
        let pointer = self.code.pointer_to(pointee);
        format!("{} {}", spelled(&pointer), self.address(place, &pointer))
    }

    fn address(&mut self, place: Place, pointer: &Type) -> String {
        let (object, module) = (&self.trace.objects[place.object], self.code.module);
        let (start, size, address) = match object.owner {
            Owner::Global(symbol) => {
                let ty = module.item(symbol).and_then(ir::Item::value_type).unwrap_or(BYTE);
                return self.constant_address(&self.name(symbol), &ty, place.offset, pointer);
            }
            Owner::Stack(function, id) if self.window.inner.contains(&place.object) => {
                return self.inner_address((function, id), place.offset, pointer);
            }
            _ if place.object == STRAY => {
                let stray = self.strays.range(..=place.offset).next_back();
                stray.map_or((0, 0, 0), |(start, end)| (*start, end - start, *start))
            }
            _ => (0, object.size, object.address),
        };
        let first = Place { offset: start, ..place };
        let (name, array) = (format!("@{PREFIX}memory.{}.{start}", place.object), bytes_type(size));
        if self.defined.insert(first) {
            let mut bytes = Vec::new();
            for (at, byte) in
                self.window.initial.range(first..first.plus(size)).filter(|it| *it.1 != 0)
            {
                bytes.resize(size as usize, 0);
                bytes[(at.offset - start) as usize] = *byte;
            }
            let alignment = 1u64 << (address | MOST_ALIGNMENT).trailing_zeros();
            let (array, bytes) = (spelled(&array), string(&bytes));
            self.code
                .entities
                .push(format!("{name} = global {array} {bytes}, align {alignment}\n"));
        }
        self.constant_address(&name, &array, place.offset - start, pointer)
    }

    fn constant_address(&self, name: &str, ty: &Type, offset: u64, pointer: &Type) -> String {
        let (own, bytes) = (self.code.pointer_to(ty), self.code.pointer_to(&BYTE));
        if offset == 0 {
            return Code::recast(name, &own, pointer);
        }
        let base = Code::recast(name, &own, &bytes);
        let moved = format!("getelementptr (i8, {} {base}, i64 {offset})", spelled(&bytes));
        Code::recast(&moved, &bytes, pointer)
    }

    fn inner_address(&mut self, alloca: (Symbol, InstructionId), offset: u64, to: &Type) -> String {
        let bytes = self.code.pointer_to(&BYTE);
        let (holder, pointer) = (spelled(&self.code.pointer_to(&bytes)), spelled(&bytes));
        let new = format!("@{PREFIX}variable.{}", self.slots.len());
        let slot = self.slots.entry(alloca).or_insert(new).clone();
        self.code.need(&slot[1..], format!("{slot} = global {pointer} null\n"));
        let mut address = self.code.value(format_args!("load {pointer}, {holder} {slot}"));
        if offset != 0 {
            address = self
                .code
                .value(format_args!("getelementptr i8, {pointer} {address}, i64 {offset}"));
        }
        if *to == bytes {
            return address;
        }
        self.code.value(format_args!("bitcast {pointer} {address} to {}", spelled(to)))
    }

    fn name(&self, symbol: Symbol) -> String {
        let item = self.code.module.item(symbol).filter(|_| symbol != global("main"));
        item.map_or(OLD_MAIN.to_owned(), |item| text(item.name()))
    }
}

fn bits(bytes: &[u8]) -> u128 {
    bytes.iter().take(16).rev().fold(0, |number, byte| number << 8 | u128::from(*byte))
}

fn integer(bytes: &[u8], width: u32) -> String {
    let unused = 128 - width.max(1);
    match (bits(bytes) << unused) as i128 >> unused {
        number if width == 1 => (number != 0).to_string(),
        number => number.to_string(),
    }
}
