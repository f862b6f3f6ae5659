//! What attributes, flags and metadata promise, and the operations that hold a program to it.

use bstr::ByteSlice;
use ir::{Module, Operand, Part, PartKind, Span, Statement, Type};

use super::Lowering;
use crate::code::{Action, Check, OpKind, Promises, Slot, Typed};
use crate::compute::Flags;
use crate::compute::format::{INFINITE_CLASSES, NAN_CLASSES};
use crate::halt::Step;
use crate::memory::{Captures, Dead, Effects, Permission, Rights};
use crate::metadata::{self, number};
use crate::shape::{Class, Form, Scalar};
use crate::word::{Wide, Word};

/// Each name, with the words after it.
#[derive(Default)]
pub(super) struct Attributes<'a>(Vec<(&'a [u8], Vec<&'a [u8]>)>);

impl<'a> Attributes<'a> {
    pub fn of_operand(statement: &'a Statement, operand: &Operand) -> Self {
        Self::within(statement, operand.whole)
    }

    pub fn of_result(statement: &'a Statement) -> Self {
        Self::within(
            statement,
            Span::new(0, statement.main_type().map_or(0, |(span, _)| span.start)),
        )
    }

    pub fn of_function(module: &'a Module, statement: &'a Statement) -> Self {
        let mut all = Attributes::default();
        for part in parts(statement, Span::new(statement.list.end, u32::MAX)) {
            match metadata::node(module, statement, part)
                .filter(|_| part.kind == PartKind::Attribute)
            {
                Some(group) => group.parts.iter().for_each(|part| all.add(group, part)),
                None => all.add(statement, part),
            }
        }
        all
    }

    /// The metadata of a load or a call, as the attributes that mean the same.
    pub fn of_metadata(module: &'a Module, statement: &'a Statement) -> Self {
        let attribute = |part: &Part| {
            let name =
                statement.head(part).get(1..).filter(|it| !matches!(*it, b"dbg" | b"tbaa"))?;
            let words = metadata::values(metadata::node(module, statement, part)?);
            Some((name, words.collect()))
        };
        Attributes(statement.parts_of(PartKind::Attachment).filter_map(attribute).collect())
    }

    fn within(statement: &'a Statement, span: Span) -> Self {
        let mut all = Attributes::default();
        parts(statement, span).for_each(|part| all.add(statement, part));
        all
    }

    fn add(&mut self, statement: &'a Statement, part: &Part) {
        let text = statement.at(part.span);
        if matches!(part.kind, PartKind::Attribute | PartKind::Alignment)
            && (!text.starts_with(b"\"") || text.starts_with(b"\"denormal-fp-math"))
        {
            let mut words =
                text.split(|byte| b" \t\r\n(),=".contains(byte)).filter(|it| !it.is_empty());
            self.0.extend(words.next().map(|name| (name, words.collect())));
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.words(name).is_some()
    }

    fn words(&self, name: &str) -> Option<&[&'a [u8]]> {
        Some(&self.0.iter().find(|(own, _)| *own == name.as_bytes())?.1)
    }

    fn number(&self, name: &str) -> Option<u64> {
        number(self.words(name)?.first()?)
    }

    pub fn numbers(&self, name: &str) -> impl Iterator<Item = u64> {
        self.words(name).unwrap_or_default().iter().filter_map(|it| number(it))
    }

    pub fn alignment(&self) -> Option<u64> {
        self.number("align").filter(|it| it.is_power_of_two())
    }

    pub fn can_make_poison(&self) -> bool {
        self.promises(Scalar::BOOL) != Promises::default()
    }

    fn promises(&self, scalar: Scalar) -> Promises {
        let bound =
            |word: &&[u8]| Some(ir::integer(word)? as u128 & Wide::mask(scalar.width).low());
        let bounds = self.words("range").filter(|_| scalar.width <= 128);
        let bounds: Vec<_> = bounds.unwrap_or_default().iter().filter_map(bound).collect();
        let classes = self.words("nofpclass").unwrap_or_default().iter();
        let dereferenceable = |name, or_null| self.number(name).map(|size| (size, or_null));
        Promises {
            nonnull: self.has("nonnull"),
            // On `byval` it is the alignment of the copy.
            alignment: self.alignment().filter(|it| *it > 1 && !self.has("byval")),
            dereferenceable: dereferenceable("dereferenceable", false)
                .or(dereferenceable("dereferenceable_or_null", true)),
            ranges: bounds.as_chunks().0.iter().map(|[from, to]| (*from, *to)).collect(),
            ruled_out_classes: classes.fold(0, |classes, word| classes | float_classes(word)),
        }
    }

    fn permission(&self) -> Permission {
        let [none, read, write] = ["readnone", "readonly", "writeonly"].map(|it| self.has(it));
        Permission { read: !none && !write, write: !none && !read }
    }

    pub fn rights(&self) -> Rights {
        let listed = self.words("captures").or(self.words("nocapture"));
        let captures = |part: &str| listed.is_none_or(|it| it.contains(&part.as_bytes()));
        let write = captures("provenance");
        let provenance = Permission { read: write || captures("read_provenance"), write };
        let dead = match self.words("dead_on_return") {
            Some([]) => Dead::OnReturn,
            _ if self.has("dead_on_unwind") => Dead::OnUnwind,
            _ => Dead::Never,
        };
        let captures = Captures { address: captures("address"), provenance };
        Rights { permission: self.permission(), noalias: self.has("noalias"), captures, dead }
    }

    pub fn initializes(&self) -> Box<[(i64, i64)]> {
        let words = self.words("initializes").unwrap_or_default().as_chunks().0.iter();
        let bound = |word| i64::try_from(ir::integer(word)?).ok();
        words.filter_map(|[from, to]| Some((bound(from)?, bound(to)?))).collect()
    }

    /// Whether `"denormal-fp-math"` lets the function take denormals for zeros.
    pub fn flushes_denormals(&self) -> bool {
        let mut modes = self.0.iter().filter(|(name, _)| name.starts_with(b"\"denormal-fp-math"));
        modes.any(|(_, words)| words.iter().any(|it| it.trim_with(|it| it == '"') != b"ieee"))
    }

    pub fn effects(&self) -> Effects {
        let mut effects = Effects::everywhere(self.permission());
        let [arguments, inaccessible, both] =
            ["argmemonly", "inaccessiblememonly", "inaccessiblemem_or_argmemonly"]
                .map(|it| self.has(it));
        for (ruled_out, permission) in [
            (inaccessible, &mut effects.arguments),
            (arguments, &mut effects.inaccessible),
            (arguments || inaccessible || both, &mut effects.other),
        ] {
            *permission = if ruled_out { Permission::NONE } else { *permission };
        }
        let Some(words) = self.words("memory") else { return effects };
        let (mut effects, mut location) = (Effects::everywhere(Permission::NONE), None::<&[u8]>);
        for word in words {
            let permission =
                Permission { read: word.starts_with(b"read"), write: word.ends_with(b"write") };
            match location.take() {
                _ if word.ends_with(b":") => location = Some(*word),
                None => effects = Effects::everywhere(permission),
                Some(b"argmem:") => effects.arguments = permission,
                Some(b"inaccessiblemem:") => effects.inaccessible = permission,
                Some(_) => {}
            }
        }
        effects
    }
}

pub(crate) fn has_function_attribute(module: &Module, statement: &Statement, name: &str) -> bool {
    Attributes::of_function(module, statement).has(name)
}

fn parts(statement: &Statement, span: Span) -> impl Iterator<Item = &Part> {
    let first = statement.parts.partition_point(|part| part.span.start < span.start);
    statement.parts[first..].iter().take_while(move |part| span.contains(part.span))
}

fn float_classes(word: &[u8]) -> u16 {
    let (signs, size) = match word {
        b"all" => return u16::MAX,
        b"nan" => return NAN_CLASSES,
        b"snan" => return 1,
        b"qnan" => return 2,
        [b'n', size @ ..] if size != b"orm" => ((1, 0), size),
        [b'p', size @ ..] => ((0, 1), size),
        size => ((1, 1), size),
    };
    match [b"zero".as_slice(), b"sub", b"norm", b"inf"].iter().position(|it| *it == size) {
        Some(size) => signs.0 << (5 - size) | signs.1 << (6 + size),
        None => number(word).unwrap_or(0) as u16,
    }
}

/// The type in an attribute such as `byval(T)`.
pub(super) fn attribute_type<'a>(
    statement: &'a Statement,
    operand: &'a Operand,
) -> Option<&'a Type> {
    let first = statement.types.partition_point(|(span, _)| span.start <= operand.whole.start);
    match (statement.types.get(first), &operand.ty) {
        (Some((span, ty)), _) if operand.whole.contains(*span) => Some(ty),
        (_, Type::Pointer { pointee, .. }) => pointee.as_deref(),
        _ => None,
    }
}

pub(super) fn alignment(statement: &Statement) -> Option<u64> {
    let part = statement
        .parts_of(PartKind::Alignment)
        .filter(|it| it.span.start >= statement.list.end)
        .last()?;
    number(statement.at(part.span).fields_with(char::is_whitespace).last()?)
        .filter(|it| it.is_power_of_two())
}

pub(super) fn flags(statement: &Statement) -> Flags {
    let mut flags = Flags::default();
    for part in statement.parts_of(PartKind::Flag) {
        let Flags {
            nuw,
            nsw,
            exact,
            disjoint,
            sign,
            inbounds,
            nnan,
            ninf,
            nsz,
            contract,
            approximate,
            ..
        } = &mut flags;
        let set: &mut [&mut bool] = match statement.at(part.span) {
            b"nuw" => &mut [nuw],
            b"nsw" | b"nusw" => &mut [nsw],
            b"inbounds" => &mut [inbounds, nsw],
            b"exact" => &mut [exact],
            b"disjoint" => &mut [disjoint],
            b"nneg" | b"samesign" => &mut [sign],
            b"nnan" => &mut [nnan],
            b"ninf" => &mut [ninf],
            b"nsz" => &mut [nsz],
            b"contract" => &mut [contract],
            b"reassoc" | b"arcp" | b"afn" => &mut [approximate],
            b"fast" => &mut [nnan, ninf, nsz, contract, approximate],
            _ => &mut [],
        };
        set.iter_mut().for_each(|flag| **flag = true);
    }
    flags
}

impl Lowering<'_, '_> {
    /// Checks `value`, which may become poison where it stands.
    pub(super) fn keep_promises(
        &mut self,
        attributes: &Attributes,
        value: &Typed,
        user: &'static str,
    ) -> Step {
        if attributes.0.is_empty() {
            return Ok(());
        }
        let promises = attributes.promises(value.shape.lanes().map_or(Scalar::BOOL, |it| it.0));
        let is_defined = attributes.has("noundef") || promises.dereferenceable.is_some();
        self.check(promises, value)?;
        match is_defined {
            true => self.emit(Action::RequireDefined { cells: value.shape.cells, user }, value),
            false => Ok(()),
        }
    }

    pub(super) fn check(&mut self, promises: Promises, value: &Typed) -> Step {
        match value.shape.lanes() {
            Ok((scalar, lanes)) if promises != Promises::default() => {
                self.work += promises.ranges.len() as u64 * u64::from(lanes) / 4;
                self.emit(Action::Check(Box::new(Check { promises, scalar, lanes })), value)
            }
            _ => Ok(()),
        }
    }

    /// `nnan` and `ninf` on an instruction that only passes a value on.
    pub(super) fn check_float_flags(&mut self, statement: &Statement, value: &Typed) -> Step {
        let Flags { nnan, ninf, .. } = flags(statement);
        let ruled_out_classes =
            (u16::from(nnan) * NAN_CLASSES) | (u16::from(ninf) * INFINITE_CLASSES);
        self.check(Promises { ruled_out_classes, ..Promises::default() }, value)
    }

    pub(super) fn limit_effects<'t>(
        &mut self,
        attributes: &Attributes,
        arguments: impl Iterator<Item = &'t Typed>,
    ) -> Step {
        let effects = attributes.effects();
        if effects == Effects::ALL {
            return Ok(());
        }
        let pointers: Box<[_]> = arguments.filter(|it| is_pointer(it)).map(|it| it.slot).collect();
        let work = pointers.len() as u64;
        self.push(OpKind::Do(Action::LimitEffects(effects, pointers)), Slot::ZERO, work)
    }
}

pub(super) fn is_pointer(value: &Typed) -> bool {
    matches!(value.shape.form, Form::Scalar(Scalar { class: Class::Pointer, .. }))
}
