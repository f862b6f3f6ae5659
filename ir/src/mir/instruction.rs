//! One line of a machine function's body.

use bstr::ByteSlice;
use bytes::Bytes;

use super::{Id, Operand, scan};

/// `DEFS = FLAGS OPCODE OPERANDS :: MEMORY`
#[derive(Clone, Debug, Default)]
pub struct Instruction {
    pub id: Id,
    pub flags: Vec<Bytes>,
    pub opcode: Bytes,
    /// The first `results` of them stand before the `=`.
    pub operands: Vec<Operand>,
    pub(super) results: usize,
    /// Memory operands, with their brackets.
    pub memory: Vec<Bytes>,
    /// Whether it is bundled with the instruction before it.
    pub is_bundled: bool,
}

impl Instruction {
    /// `code` has no comment and no brace.
    pub(super) fn read(code: &Bytes, id: Id, is_bundled: bool) -> Instruction {
        let (results, rest) = match scan::cut(code, "=") {
            (whole, []) => (&[][..], whole),
            halves => halves,
        };
        let (mut rest, memory) = scan::cut(rest.trim_ascii(), "::");
        let mut flags = Vec::new();
        let opcode = loop {
            let word;
            (word, rest) = rest.split_once_str(" ").unwrap_or((rest, &[]));
            rest = rest.trim_ascii_start();
            let is_flag = word.iter().all(|it| it.is_ascii_lowercase() || *it == b'-');
            if !(is_flag && rest.first().is_some_and(u8::is_ascii_alphabetic)) {
                break code.slice_ref(word);
            }
            flags.push(code.slice_ref(word));
        };
        let marked =
            scan::list(results).map(|it| (it, true)).chain(scan::list(rest).map(|it| (it, false)));
        let operand = |((text, is_def), id)| Operand::read(code.slice_ref(text), id, is_def);
        Instruction {
            id,
            flags,
            opcode,
            operands: marked.zip(0..).map(operand).collect(),
            results: scan::list(results).count(),
            memory: scan::list(memory).map(|it| code.slice_ref(it)).collect(),
            is_bundled,
        }
    }

    pub(super) fn text(&self) -> Vec<u8> {
        let list = |operands: &[Operand]| bstr::join(", ", operands.iter().map(Operand::text));
        let (results, operands) = self.operands.split_at(self.results);
        let mut words = Vec::new();
        if !results.is_empty() {
            words.extend([list(results), b"=".to_vec()]);
        }
        words.extend(self.flags.iter().chain([&self.opcode]).map(|it| it.to_vec()));
        if !operands.is_empty() {
            words.push(list(operands));
        }
        if !self.memory.is_empty() {
            words.extend([b"::".to_vec(), bstr::join(", ", &self.memory)]);
        }
        bstr::join(" ", words)
    }

    pub fn defs(&self) -> impl Iterator<Item = &Operand> {
        self.operands.iter().filter(|operand| operand.is_def)
    }

    /// The registers that must hold a value here.
    pub fn reads(&self) -> impl Iterator<Item = &Operand> {
        let is_note = self.is_debug_info() || self.opcode == "CFI_INSTRUCTION";
        self.operands.iter().filter(move |operand| !is_note && operand.reads())
    }

    pub(super) fn targets(&self) -> impl Iterator<Item = u32> {
        let is_phi = self.is_phi();
        self.operands.iter().filter(move |_| !is_phi).filter_map(Operand::block)
    }

    /// Each `%name`, `@name` and `!name` other than a register.
    pub fn references(&self) -> impl Iterator<Item = &[u8]> {
        let others = self.operands.iter().filter(|it| !it.is_virtual()).map(|it| &it.value);
        others.chain(&self.memory).flat_map(|text| scan::references(text).map(|at| &text[at]))
    }

    pub(super) fn retain_operands(&mut self, keep: impl Fn(&Operand) -> bool) {
        self.results = self.operands[..self.results].iter().filter(|it| keep(it)).count();
        self.operands.retain(keep);
    }
}
