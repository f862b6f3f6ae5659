//! Operands. Only registers are taken apart.

use bstr::ByteSlice;
use bytes::Bytes;

use super::{Id, scan};

/// `killed %1.sub0:vreg_64(s64)` is its flags, value, subregister, class and suffix.
#[derive(Clone, Debug, Default)]
pub struct Operand {
    pub id: Id,
    pub kind: OperandKind,
    pub is_def: bool,
    pub flags: Vec<Bytes>,
    /// A register's name with its sigil, or the whole of any other operand.
    pub value: Bytes,
    pub subregister: Bytes,
    pub(super) class: Bytes,
    /// A type or `(tied-def N)`, with its brackets.
    pub(super) suffix: Bytes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OperandKind {
    Virtual,
    Physical,
    #[default]
    Other,
}

const FLAGS: [&str; 10] = [
    "implicit",
    "implicit-def",
    "def",
    "dead",
    "killed",
    "undef",
    "internal",
    "early-clobber",
    "debug-use",
    "renamable",
];
/// What else starts with `%`.
const NOT_REGISTERS: [&str; 8] = [
    "%bb.",
    "%stack.",
    "%fixed-stack.",
    "%const.",
    "%jump-table.",
    "%subreg.",
    "%ir.",
    "%ir-block.",
];

impl Operand {
    pub(super) fn read(text: Bytes, id: Id, is_def: bool) -> Operand {
        Self::register(&text, id, is_def).unwrap_or(Operand { id, value: text, ..Self::default() })
    }

    fn register(text: &Bytes, id: Id, is_def: bool) -> Option<Operand> {
        let (flags, rest) = text.split_at(text.find_byteset(b"%$")?);
        let flags: Vec<_> =
            flags.fields_with(char::is_whitespace).map(|flag| text.slice_ref(flag)).collect();
        if !flags.iter().all(|flag| FLAGS.iter().any(|it| flag == it))
            || NOT_REGISTERS.iter().any(|it| rest.starts_with_str(it))
            || rest == b"$noreg"
        {
            return None;
        }
        fn before<'a>(text: &'a [u8], ends: &str) -> (&'a [u8], &'a [u8]) {
            text.split_at(text.find_byteset(ends).unwrap_or(text.len()))
        }
        let (value, rest) = before(rest, ".:( ");
        let (subregister, rest) = before(rest, ":( ");
        let (class, suffix) = before(rest, "( ");
        Some(Operand {
            id,
            kind: if value.starts_with(b"%") {
                OperandKind::Virtual
            } else {
                OperandKind::Physical
            },
            is_def: is_def || flags.iter().any(|it| it == "def" || it == "implicit-def"),
            flags,
            value: text.slice_ref(value),
            subregister: text.slice_ref(subregister),
            class: text.slice_ref(class.strip_prefix(b":").unwrap_or(class)),
            suffix: text.slice_ref(suffix),
        })
    }

    pub(super) fn text(&self) -> Vec<u8> {
        let colon: &[u8] = if self.class.is_empty() { b"" } else { b":" };
        let flags = self.flags.iter().flat_map(|flag| [flag, &b" "[..]]);
        bstr::concat(flags.chain([
            &self.value,
            &self.subregister,
            colon,
            &self.class,
            &self.suffix,
        ]))
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|it| it == flag)
    }

    pub(super) fn clear(&mut self, flag: &str) {
        self.flags.retain(|it| it != flag);
    }

    pub(super) fn set_undef(&mut self) {
        self.clear("killed");
        if !self.has("undef") {
            let after = self.flags.iter().take_while(|it| *it != "renamable").count();
            self.flags.insert(after, "undef".into());
        }
    }

    pub fn is_virtual(&self) -> bool {
        self.kind == OperandKind::Virtual
    }

    pub fn is_physical(&self) -> bool {
        self.kind == OperandKind::Physical
    }

    pub fn is_implicit(&self) -> bool {
        self.has("implicit") || self.has("implicit-def")
    }

    /// Writing part of a register reads the rest.
    pub fn reads(&self) -> bool {
        self.kind != OperandKind::Other
            && !self.has("undef")
            && (!self.is_def || !self.subregister.is_empty())
    }

    pub fn is_tied(&self) -> bool {
        self.suffix.contains_str("tied-def")
    }

    pub fn is_register_mask(&self) -> bool {
        self.value.starts_with(b"csr_") || self.value.starts_with(b"CustomRegMask(")
    }

    pub fn is_debug_info(&self) -> bool {
        self.value.starts_with(b"debug-location ") || self.value.starts_with(b"debug-instr-number ")
    }

    pub fn block(&self) -> Option<u32> {
        scan::block_number(&self.value)
    }

    /// GlobalISel's type, with its brackets.
    pub(super) fn ty(&self) -> Option<Bytes> {
        let rest = match self.is_tied() {
            true => self.suffix.split_once_str(")")?.1,
            false => &self.suffix,
        };
        (!rest.is_empty()).then(|| self.suffix.slice_ref(rest))
    }
}
