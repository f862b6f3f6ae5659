//! What an instruction does, as far as its opcode's name and its operands tell.

use bstr::ByteSlice;

use super::{Instruction, OperandKind};

/// Each target's unconditional branch, by how its conditional ones start.
const JUMPS: [(&[&str], &str); 8] = [
    (&["G_BR"], "G_BR %bb.0"),
    (&["JCC_", "JMP"], "JMP_1 %bb.0"),
    (&["Bcc", "CBZ", "CBNZ", "TBZ", "TBNZ"], "B %bb.0"),
    (&["t2Bcc"], "t2B %bb.0, 14, $noreg"),
    (&["S_CBRANCH"], "S_BRANCH %bb.0"),
    (&["BEQ", "BNE", "BLT", "BGE"], "PseudoBR %bb.0"),
    (&["BCC"], "B %bb.0"),
    (&["BRC"], "J %bb.0"),
];

impl Instruction {
    fn is_any(&self, opcodes: &[&str]) -> bool {
        opcodes.iter().any(|it| self.opcode == it)
    }

    fn has_any(&self, pieces: &[&str]) -> bool {
        pieces.iter().any(|it| self.opcode.contains_str(it))
    }

    pub fn is_phi(&self) -> bool {
        self.is_any(&["PHI", "G_PHI"])
    }

    pub fn is_debug_info(&self) -> bool {
        self.opcode.starts_with(b"DBG_")
    }

    pub fn is_placeholder(&self) -> bool {
        self.is_any(&["IMPLICIT_DEF", "G_IMPLICIT_DEF"])
    }

    pub fn is_generic(&self) -> bool {
        self.opcode.starts_with(b"G_")
    }

    /// Every target has these, and none of them has an implicit operand by definition.
    pub fn is_target_independent(&self) -> bool {
        self.is_generic() || self.is_any(&["COPY", "KILL", "IMPLICIT_DEF", "BUNDLE"])
    }

    pub(super) fn is_bundle_header(&self) -> bool {
        self.opcode == "BUNDLE"
    }

    pub fn is_branch(&self) -> bool {
        self.targets().next().is_some() || self.opcode == "G_BRJT"
    }

    /// Whether it is a branch that tests nothing.
    pub(super) fn is_jump(&self) -> bool {
        self.operands.first().is_some_and(|it| it.block().is_some())
            && self.operands.iter().all(|it| it.kind == OperandKind::Other)
    }

    pub(super) fn usual_jump(&self) -> Option<&'static str> {
        let found = JUMPS
            .iter()
            .find(|(starts, _)| starts.iter().any(|it| self.opcode.starts_with_str(it)));
        found.filter(|_| self.is_terminator()).map(|(_, jump)| *jump)
    }

    pub fn is_call(&self) -> bool {
        self.operands.iter().any(|it| it.is_register_mask())
            || self.is_any(&["BL", "BL8", "tBL"])
            || self.has_any(&["CALL"]) && !self.has_any(&["CALLSTACK"])
    }

    /// Whether control never reaches the next instruction.
    pub fn is_barrier(&self) -> bool {
        self.is_jump()
            || self.is_any(&["BR", "BLR8", "BCTR", "BCTR8", "Return", "G_BRJT", "G_BRINDIRECT"])
            || self.has_any(&["RET", "ENDPGM", "JMP", "PseudoTAIL", "BRIND", "BR_JT", "S_SETPC"])
    }

    pub(super) fn is_terminator(&self) -> bool {
        self.is_branch() || self.is_barrier() || self.has_any(&["_term", "_TERMINATOR"])
    }

    /// Whether it sets up or destroys a call frame. Which name does which differs by target.
    pub fn is_call_frame(&self) -> bool {
        self.has_any(&["ADJCALLSTACK"])
    }

    /// Whether it may matter even when nothing reads its virtual registers.
    pub(super) fn has_effects(&self) -> bool {
        self.is_terminator()
            || self.is_call()
            || self.has_any(&["INLINEASM", "SIDE_EFFECTS"])
            || self.defs().any(|it| it.is_physical() && !it.has("dead"))
            || self.memory.iter().any(|it| it.contains_str("store") || it.contains_str("volatile"))
    }
}
