//! What a caller and a callee must agree on.

use std::sync::LazyLock;

use ir::{Function, Item, ItemKind, Module, PartKind, Role, Span, Statement, Type};
use regex::Regex;

use crate::bugs::wrong_code::code::{spelled, text};

/// The attributes that say where a value is passed, and how.
const OF_ABI: [&str; 10] = [
    "signext",
    "zeroext",
    "inreg",
    "byval",
    "byref",
    "sret",
    "nest",
    "swiftself",
    "alignstack",
    "align",
];
/// These need a caller of a special form.
const UNPASSABLE: [&str; 4] = ["inalloca", "preallocated", "swifterror", "swiftasync"];
/// In bytes.
const LARGEST_VALUE: u64 = 4096;

#[derive(Clone, PartialEq)]
pub struct Signature {
    pub convention: String,
    /// `None` for `void`.
    pub result: Option<Passed>,
    pub parameters: Vec<Passed>,
    pub is_variadic: bool,
    /// The parameter that is also the result.
    pub returned: Option<usize>,
}

#[derive(Clone, PartialEq)]
pub struct Passed {
    pub ty: Type,
    pub attributes: String,
    /// At least its size in memory, and a power of two.
    pub room: u32,
}

impl Signature {
    /// Of a function's header, or of a call. `None` if a value cannot be kept in memory.
    pub fn of(module: &Module, statement: &Statement) -> Option<Self> {
        match &statement.main_type()?.1 {
            Type::Function { parameters, .. } => Self::with(module, statement, parameters.len()),
            _ => Self::with(module, statement, usize::MAX),
        }
    }

    /// With the first `count` arguments for its parameters.
    pub fn with(module: &Module, statement: &Statement, count: usize) -> Option<Self> {
        let words = |span: Span, wanted: &[&str]| {
            let is_wanted =
                |part: &&ir::Part| wanted.iter().any(|it| it.as_bytes() == statement.head(part));
            let parts = statement.parts_in(span).filter(is_wanted);
            parts.map(|it| format!(" {}", text(statement.at(it.span)))).collect::<String>()
        };
        let passed = |ty: &Type, span: Span| {
            let mut attributes = words(span, &OF_ABI);
            if !attributes.contains("byval") {
                attributes = words(span, &OF_ABI[..OF_ABI.len() - 1]);
            }
            let room = room(module, ty, 0).filter(|_| words(span, &UNPASSABLE).is_empty())?;
            Some(Passed { ty: ty.clone(), attributes, room: room as u32 })
        };
        let (span, ty) = statement.main_type()?;
        let listed = [Role::Parameter, Role::Argument].map(|role| statement.operands_in(role));
        let (result, is_variadic) = match ty {
            Type::Function { result, variadic, .. } => (&**result, *variadic),
            result => (result, statement.variadic),
        };
        let parameters: Vec<_> = listed.into_iter().flatten().take(count).collect();
        let returned = parameters.iter().position(|it| statement.is_marked(it, &["returned"]));
        let parameters = parameters.into_iter();
        let convention = statement.parts_of(PartKind::CallingConvention).next();
        Some(Self {
            convention: convention.map_or(String::new(), |it| text(statement.at(it.span)) + " "),
            result: match result {
                Type::Void => None,
                result => Some(passed(result, Span::new(0, span.start))?),
            },
            parameters: parameters.map(|it| passed(&it.ty, it.whole)).collect::<Option<_>>()?,
            is_variadic,
            returned,
        })
    }

    /// The convention and the result, as they stand before a function's name.
    pub fn head(&self) -> String {
        let result = self.result.as_ref().map_or("void".into(), |it| {
            format!("{} {}", it.attributes, spelled(&it.ty)).trim_start().to_owned()
        });
        format!("{}{result}", self.convention)
    }

    /// The parameters or arguments in parentheses, each with the name that `value` gives it.
    pub fn list(&self, value: impl Fn(usize) -> String, has_rest: bool) -> String {
        let one = |(at, it): (_, &Passed)| {
            format!("{}{} {}", spelled(&it.ty), it.attributes, value(at)).trim_end().to_owned()
        };
        let all = self.parameters.iter().enumerate().map(one);
        let all = all.chain((has_rest && self.is_variadic).then(|| "...".into()));
        format!("({})", all.collect::<Vec<_>>().join(", "))
    }

    pub fn function_type(&self) -> Type {
        Type::Function {
            result: self.result.as_ref().map_or(Type::Void, |it| it.ty.clone()).into(),
            parameters: self.parameters.iter().map(|it| it.ty.clone()).collect(),
            variadic: self.is_variadic,
        }
    }
}

/// An upper bound for the size of `ty` under any datalayout.
pub fn room(module: &Module, ty: &Type, depth: usize) -> Option<u64> {
    let inner = |ty| room(module, ty, depth + 1).filter(|_| depth < 16);
    let bytes = match module.resolve(ty) {
        _ if depth > 16 => return None,
        Type::Pointer { .. } => 8,
        Type::Vector { scalable: true, .. } => return None,
        Type::Vector { lanes, element, .. } if element.is_pointer() => lanes.checked_mul(8)?,
        Type::Array { length, element } => length.checked_mul(inner(element)?)?,
        Type::Struct { fields, .. } => {
            let rooms = fields.iter().map(inner).collect::<Option<Vec<_>>>()?;
            rooms.iter().fold(0, |end: u64, room| end.next_multiple_of(*room) + room)
        }
        number => number.bits()?.div_ceil(8),
    };
    (bytes <= LARGEST_VALUE).then(|| bytes.next_power_of_two())
}

/// The attributes of `function` that decide in which registers values are passed.
pub fn features(module: &Module, function: &Function) -> String {
    static FEATURE: LazyLock<Regex> = LazyLock::new(|| {
        let names =
            "target-cpu|target-features|min-legal-vector-width|prefer-vector-width|use-soft-float";
        Regex::new(&format!(r#""({names})"="[^"]*""#)).expect("it is fixed")
    });
    let header = &function.header;
    let groups = header.references.iter().filter_map(|(_, symbol)| module.item(*symbol));
    let groups = groups.filter(|it| it.kind == ItemKind::AttributeGroup).map(Item::statement);
    let all: String = groups.chain([header]).map(|it| text(it.at(it.span))).collect();
    FEATURE.find_iter(&all).fold("nounwind".into(), |all, it| all + " " + it.as_str())
}
