//! The grammar of the words around operands: attributes, flags, linkage and attachments.

use super::cursor::Parser;
use crate::lexer::Kind;
use crate::{PartKind, Role};

impl Parser<'_> {
    pub(super) fn starts_decoration(&self) -> bool {
        matches!(self.kind(), Kind::Word | Kind::String | Kind::AttributeGroup | Kind::MetadataName)
    }

    /// Parses decorations for as long as no type starts. Unknown words are of kind `unknown`.
    pub(super) fn decorations(&mut self, unknown: PartKind) -> Option<()> {
        while self.starts_decoration() && !self.starts_type() {
            self.decoration(self.at, unknown)?;
        }
        Some(())
    }

    /// Parses one decoration, whose part begins at token `start`.
    pub(super) fn decoration(&mut self, start: usize, unknown: PartKind) -> Option<()> {
        let (token, word) = (self.kind(), self.word());
        self.bump();
        let kind = match token {
            Kind::MetadataName => self.metadata().map(|_| PartKind::Attachment)?,
            Kind::Word => {
                self.decoration_argument(word)?;
                classify(word).unwrap_or(unknown)
            }
            _ => PartKind::Attribute,
        };
        if self.eat(Kind::Equals) {
            self.skip();
        }
        self.part(kind, start);
        Some(())
    }

    fn decoration_argument(&mut self, word: &[u8]) -> Option<()> {
        match (word, self.kind()) {
            (b"personality" | b"prefix" | b"prologue", _) => self.typed_operand(Role::Exception)?,
            (
                b"byval" | b"byref" | b"sret" | b"inalloca" | b"preallocated" | b"elementtype",
                Kind::OpenParen,
            ) => {
                self.bump();
                self.ty()?;
                self.expect(Kind::CloseParen)?;
            }
            (b"align" | b"cc", Kind::Integer)
            | (b"section" | b"partition" | b"gc" | b"code_model", Kind::String)
            | (_, Kind::OpenParen) => self.skip(),
            _ => {}
        }
        Some(())
    }

    /// Parses the `, align 4, !dbg !7` that ends a statement.
    pub(super) fn trailer(&mut self, unknown: PartKind) -> Option<()> {
        while self.kind() == Kind::Comma {
            let start = self.at;
            self.bump();
            if self.eat(Kind::Integer) {
                self.part(PartKind::FieldIndex, start);
            } else {
                self.starts_decoration().then_some(())?;
                self.decoration(start, unknown)?;
            }
        }
        Some(())
    }
}

fn classify(word: &[u8]) -> Option<PartKind> {
    Some(match word {
        b"align" => PartKind::Alignment,
        b"addrspace" => PartKind::AddressSpace,
        b"syncscope" => PartKind::SyncScope,
        b"unordered" | b"monotonic" | b"acquire" | b"release" | b"acq_rel" | b"seq_cst" => {
            PartKind::Ordering
        }
        b"fast" | b"nnan" | b"ninf" | b"nsz" | b"arcp" | b"contract" | b"afn" | b"reassoc" => {
            PartKind::Flag
        }
        b"section" | b"partition" | b"gc" | b"comdat" | b"personality" | b"prefix"
        | b"prologue" | b"code_model" => PartKind::Property,
        b"private"
        | b"internal"
        | b"available_externally"
        | b"linkonce"
        | b"weak"
        | b"common"
        | b"appending"
        | b"extern_weak"
        | b"linkonce_odr"
        | b"weak_odr"
        | b"external"
        | b"dso_local"
        | b"dso_preemptable"
        | b"default"
        | b"hidden"
        | b"protected"
        | b"dllimport"
        | b"dllexport"
        | b"thread_local"
        | b"unnamed_addr"
        | b"local_unnamed_addr"
        | b"externally_initialized" => PartKind::Linkage,
        _ if is_calling_convention(word) => PartKind::CallingConvention,
        _ => return None,
    })
}

fn is_calling_convention(word: &[u8]) -> bool {
    let families: [&[u8]; 7] =
        [b"cc", b"amdgpu_", b"ptx_", b"spir_", b"aarch64_", b"riscv_", b"hhvm"];
    word.ends_with(b"cc") || families.iter().any(|family| word.starts_with(family))
}
