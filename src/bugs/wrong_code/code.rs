//! Writes new instructions, in the dialect of the module that they go into.

use std::fmt::{Display, Write};
use std::sync::Arc;

use ir::{FloatKind, Module, Space, Span, Symbol, Type};

pub const BYTE: Type = Type::Integer(8);
/// A larger array or vector is printed only this far.
const MOST_PRINTED_MEMBERS: u64 = 64;

/// A run of instructions, with the top-level entities that they need.
pub struct Code<'a> {
    pub module: &'a Module,
    pub text: String,
    pub entities: Vec<String>,
    /// Starts each new value's name, and must start no other in the function.
    prefix: String,
    values: usize,
}

impl<'a> Code<'a> {
    pub fn new(module: &'a Module, prefix: impl Into<String>) -> Self {
        Self { module, text: String::new(), entities: Vec::new(), prefix: prefix.into(), values: 0 }
    }

    pub fn line(&mut self, instruction: impl Display) {
        writeln!(self.text, "  {instruction}").ok();
    }

    /// Adds an instruction, and gives the name of its value.
    pub fn value(&mut self, instruction: impl Display) -> String {
        self.values += 1;
        let name = format!("%{}{}", self.prefix, self.values);
        self.line(format_args!("{name} = {instruction}"));
        name
    }

    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.text)
    }

    /// Adds a top-level entity, unless the module has one of this name.
    pub fn need(&mut self, name: &str, entity: String) {
        if self.module.item(global(name)).is_none() && !self.entities.contains(&entity) {
            self.entities.push(entity);
        }
    }

    pub fn pointer_to(&self, pointee: &Type) -> Type {
        let is_typed = !self.module.dialect.opaque_pointers;
        Type::Pointer { space: 0, pointee: is_typed.then(|| Arc::new(pointee.clone())) }
    }

    /// The constant pointer `value` as another type of pointer.
    pub fn recast(value: &str, from: &Type, to: &Type) -> String {
        match from == to {
            true => value.to_owned(),
            false => format!("bitcast ({} {value} to {})", spelled(from), spelled(to)),
        }
    }

    pub fn exit(&mut self) {
        self.need("exit", "declare void @exit(i32)\n".into());
        self.line("call void @exit(i32 0)");
        self.line("unreachable");
    }

    /// Prints each number in `value`. Addresses are left out, as they change from run to run.
    pub fn print(&mut self, ty: &Type, value: &str) {
        let typed = format!("{} {value}", spelled(ty));
        let members: Vec<(Type, String)> = match self.module.resolve(ty) {
            Type::Integer(32) => return self.printf("int", "%d", &typed),
            Type::Integer(64) => return self.printf("long", "%lld", &typed),
            Type::Float(FloatKind::Double) => return self.printf("double", "%.17g", &typed),
            Type::Integer(bits @ ..=63) => {
                let wider = bits.next_multiple_of(32);
                vec![(Type::Integer(wider), format!("zext {typed} to i{wider}"))]
            }
            Type::Integer(bits) => {
                let (high, rest) = (self.value(format_args!("lshr {typed}, 64")), bits - 64);
                vec![
                    (Type::Integer(64), format!("trunc {typed} to i64")),
                    (Type::Integer(rest), format!("trunc i{bits} {high} to i{rest}")),
                ]
            }
            Type::Float(_) => {
                let cast = if ty.bits() < Some(64) { "fpext" } else { "fptrunc" };
                vec![(Type::Float(FloatKind::Double), format!("{cast} {typed} to double"))]
            }
            Type::Vector { lanes, scalable: false, element } if !element.is_pointer() => {
                let lane = |at| ((**element).clone(), format!("extractelement {typed}, i32 {at}"));
                (0..MOST_PRINTED_MEMBERS.min(*lanes)).map(lane).collect()
            }
            Type::Array { length, element } if !element.is_pointer() => {
                let member = |at| ((**element).clone(), format!("extractvalue {typed}, {at}"));
                (0..MOST_PRINTED_MEMBERS.min(*length)).map(member).collect()
            }
            Type::Struct { fields, .. } => (fields.iter().enumerate())
                .filter(|(_, field)| !field.is_pointer())
                .map(|(at, field)| (field.clone(), format!("extractvalue {typed}, {at}")))
                .collect(),
            _ => Vec::new(),
        };
        for (ty, instruction) in members {
            let member = self.value(instruction);
            self.print(&ty, &member);
        }
    }

    fn printf(&mut self, kind: &str, conversion: &str, argument: &str) {
        let (name, format) = (format!("format.{kind}"), format!("{conversion}\n\0"));
        let (array, pointer) = (bytes_type(format.len() as u64), self.pointer_to(&BYTE));
        let address = Self::recast(&format!("@{name}"), &self.pointer_to(&array), &pointer);
        let (array, pointer) = (spelled(&array), spelled(&pointer));
        self.need(&name, format!("@{name} = constant {array} {}\n", string(format.as_bytes())));
        self.need("printf", format!("declare i32 @printf({pointer}, ...)\n"));
        self.value(format_args!(
            "call i32 ({pointer}, ...) @printf({pointer} {address}, {argument})"
        ));
    }
}

pub fn global(name: &str) -> Symbol {
    Symbol::unquoted(Space::Global, name.as_bytes())
}

/// As the linker and the interpreter know it.
pub fn plain_name(item: &ir::Item) -> String {
    let name = text(item.name());
    name.trim_start_matches('@').trim_matches('"').trim_start_matches("\\01").into()
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn spelled(ty: &Type) -> String {
    text(&ty.text())
}

pub fn bytes_type(length: u64) -> Type {
    Type::Array { length, element: Arc::new(BYTE) }
}

/// The constant of type `[N x i8]` with these bytes.
pub fn string(bytes: &[u8]) -> String {
    if bytes.iter().all(|byte| *byte == 0) {
        return "zeroinitializer".into();
    }
    let escaped = bytes.iter().map(|byte| match byte {
        b' '..=b'~' if !b"\"\\".contains(byte) => char::from(*byte).to_string(),
        _ => format!("\\{byte:02X}"),
    });
    format!("c\"{}\"", escaped.collect::<String>())
}

/// `source` with each span replaced. The spans are in order and do not overlap.
pub fn spliced(source: &[u8], splices: impl IntoIterator<Item = (Span, String)>) -> Vec<u8> {
    let (mut out, mut copied) = (Vec::new(), 0);
    for (span, new) in splices {
        out.extend(Span::new(copied, span.start).of(source).iter().chain(new.as_bytes()));
        copied = span.end;
    }
    out.extend(source.get(copied as usize..).unwrap_or_default());
    out
}
