//! Names as small values that need no table.

use std::hash::Hasher;

use bytes::Bytes;

use crate::lexer::Kind;

/// LLVM keeps one namespace for each sigil.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// Values and blocks inside a function, and named types outside.
    Local,
    Global,
    Comdat,
    Metadata,
    AttributeGroup,
    /// Top-level entities without a name, such as the triple.
    Anonymous,
}

/// A namespace with a number, or with a 60-bit hash of a name.
///
/// `@f`, `@"f"` and `@"\66"` are one symbol. A collision could only spoil a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(u64);

const SPACE_SHIFT: u32 = 61;
const NUMBERED: u64 = 1 << 60;
const PAYLOAD: u64 = NUMBERED - 1;

impl Symbol {
    pub fn numbered(space: Space, number: u64) -> Self {
        Self((space as u64) << SPACE_SHIFT | NUMBERED | number & PAYLOAD)
    }

    /// The symbol for a name as it stands after its sigil.
    pub fn named(space: Space, spelling: &[u8]) -> Self {
        if let Some(number) = decimal(spelling) {
            return Self::numbered(space, number);
        }
        match spelling {
            [b'"', quoted @ .., b'"'] => Self::unquoted(space, &unescape(quoted)),
            plain => Self::unquoted(space, plain),
        }
    }

    /// The symbol for a name as LLVM holds it, with no quotes or escapes.
    pub fn unquoted(space: Space, name: &[u8]) -> Self {
        let mut hasher = rustc_hash::FxHasher::default();
        hasher.write(name);
        Self((space as u64) << SPACE_SHIFT | hasher.finish() & PAYLOAD)
    }

    /// The symbol that a token refers to, if it is a reference.
    pub fn of_token(kind: Kind, text: &[u8]) -> Option<Self> {
        let space = match kind {
            Kind::Local => Space::Local,
            Kind::Global => Space::Global,
            Kind::Comdat => Space::Comdat,
            Kind::MetadataNumber => Space::Metadata,
            Kind::AttributeGroup => Space::AttributeGroup,
            _ => return None,
        };
        Some(Self::named(space, text.get(1..)?))
    }

    pub fn space(self) -> Space {
        match self.0 >> SPACE_SHIFT {
            0 => Space::Local,
            1 => Space::Global,
            2 => Space::Comdat,
            3 => Space::Metadata,
            4 => Space::AttributeGroup,
            _ => Space::Anonymous,
        }
    }

    pub fn number(self) -> Option<u64> {
        (self.0 & NUMBERED != 0).then_some(self.0 & PAYLOAD)
    }

    /// A bare `comdat` means the comdat with its owner's name.
    pub fn own_comdat(self) -> Self {
        Self((Space::Comdat as u64) << SPACE_SHIFT | self.0 & (NUMBERED | PAYLOAD))
    }

    /// The text of a numbered local. A named one needs its definition: see `Function::spelling`.
    pub(crate) fn numbered_spelling(self) -> Option<Bytes> {
        self.number().map(|number| format!("%{number}").into())
    }
}

pub(crate) fn decimal(text: &[u8]) -> Option<u64> {
    if text.is_empty() {
        return None;
    }
    text.iter().try_fold(0u64, |number, &byte| {
        number.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)?.into())
    })
}

/// Decodes `\\` and `\XX`, the only escapes LLVM has.
pub(crate) fn unescape(mut text: &[u8]) -> Vec<u8> {
    let hex = |byte: u8| char::from(byte).to_digit(16);
    let mut out = Vec::with_capacity(text.len());
    loop {
        let (byte, length) = match *text {
            [] => return out,
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => match (hex(high), hex(low)) {
                (Some(high), Some(low)) => ((high * 16 + low) as u8, 3),
                _ => (b'\\', 1),
            },
            [byte, ..] => (byte, 1),
        };
        out.push(byte);
        text = &text[length..];
    }
}
