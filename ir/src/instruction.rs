//! Instructions and their opcodes.

use std::ops::Deref;

use crate::{Operand, Role, Size, Statement, Symbol, Type, Value};

/// Names an instruction within its function, across edits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstructionId(pub(crate) u32);

#[derive(Clone, Debug)]
pub struct Instruction {
    pub id: InstructionId,
    pub opcode: Opcode,
    /// Set for an unnamed value too, which LLVM numbers.
    pub result: Option<Symbol>,
    pub(crate) statement: Statement,
    pub(crate) size: Size,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    Ret,
    Br,
    Switch,
    IndirectBr,
    Invoke,
    CallBr,
    Resume,
    CatchSwitch,
    CatchRet,
    CleanupRet,
    Unreachable,
    /// `fneg` and `freeze`.
    Unary,
    Binary,
    Compare,
    Cast,
    ExtractElement,
    InsertElement,
    ShuffleVector,
    ExtractValue,
    InsertValue,
    Alloca,
    Load,
    Store,
    Fence,
    CmpXchg,
    AtomicRmw,
    GetElementPtr,
    Phi,
    Select,
    Call,
    VaArg,
    LandingPad,
    CatchPad,
    CleanupPad,
    /// `#dbg_value` and its kin, which stand among instructions but are none.
    DebugRecord,
    UseListOrder,
    /// Syntax we do not know. Its references are still tracked.
    Opaque,
}

impl Opcode {
    pub(crate) fn from_keyword(word: &[u8]) -> Option<Self> {
        Some(match word {
            b"ret" => Self::Ret,
            b"br" => Self::Br,
            b"switch" => Self::Switch,
            b"indirectbr" => Self::IndirectBr,
            b"invoke" => Self::Invoke,
            b"callbr" => Self::CallBr,
            b"resume" => Self::Resume,
            b"catchswitch" => Self::CatchSwitch,
            b"catchret" => Self::CatchRet,
            b"cleanupret" => Self::CleanupRet,
            b"unreachable" => Self::Unreachable,
            b"fneg" | b"freeze" => Self::Unary,
            b"add" | b"fadd" | b"sub" | b"fsub" | b"mul" | b"fmul" | b"udiv" | b"sdiv"
            | b"fdiv" | b"urem" | b"srem" | b"frem" | b"shl" | b"lshr" | b"ashr" | b"and"
            | b"or" | b"xor" => Self::Binary,
            b"icmp" | b"fcmp" => Self::Compare,
            b"trunc" | b"zext" | b"sext" | b"fptrunc" | b"fpext" | b"fptoui" | b"fptosi"
            | b"uitofp" | b"sitofp" | b"ptrtoint" | b"ptrtoaddr" | b"inttoptr" | b"bitcast"
            | b"addrspacecast" => Self::Cast,
            b"extractelement" => Self::ExtractElement,
            b"insertelement" => Self::InsertElement,
            b"shufflevector" => Self::ShuffleVector,
            b"extractvalue" => Self::ExtractValue,
            b"insertvalue" => Self::InsertValue,
            b"alloca" => Self::Alloca,
            b"load" => Self::Load,
            b"store" => Self::Store,
            b"fence" => Self::Fence,
            b"cmpxchg" => Self::CmpXchg,
            b"atomicrmw" => Self::AtomicRmw,
            b"getelementptr" => Self::GetElementPtr,
            b"phi" => Self::Phi,
            b"select" => Self::Select,
            b"call" => Self::Call,
            b"va_arg" => Self::VaArg,
            b"landingpad" => Self::LandingPad,
            b"catchpad" => Self::CatchPad,
            b"cleanuppad" => Self::CleanupPad,
            b"uselistorder" => Self::UseListOrder,
            _ => return None,
        })
    }

    pub fn is_terminator(self) -> bool {
        use Opcode::*;
        matches!(
            self,
            Ret | Br
                | Switch
                | IndirectBr
                | Invoke
                | CallBr
                | Resume
                | CatchSwitch
                | CatchRet
                | CleanupRet
                | Unreachable
        )
    }

    /// A pad starts a block that only an exception can enter.
    pub fn is_pad(self) -> bool {
        matches!(self, Self::LandingPad | Self::CatchPad | Self::CleanupPad | Self::CatchSwitch)
    }

    pub fn is_call(self) -> bool {
        matches!(self, Self::Call | Self::Invoke | Self::CallBr)
    }
}

impl Deref for Instruction {
    type Target = Statement;

    fn deref(&self) -> &Statement {
        &self.statement
    }
}

impl Instruction {
    pub fn callee(&self) -> Option<&Operand> {
        self.opcode.is_call().then(|| self.operands.first()).flatten()
    }

    pub fn called_function(&self) -> Option<Symbol> {
        match self.callee()?.value {
            Value::Global(symbol) => Some(symbol),
            _ => None,
        }
    }

    /// What follows `@llvm.` in the callee's name.
    pub fn intrinsic(&self) -> Option<&[u8]> {
        let name = self.at(self.callee()?.span);
        name.strip_prefix(b"@llvm.").or_else(|| name.strip_prefix(b"@\"llvm."))
    }

    pub fn calls_intrinsic(&self, prefixes: &[&str]) -> bool {
        let Some(name) = self.intrinsic() else { return false };
        prefixes.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
    }

    pub fn is_debug_info(&self) -> bool {
        self.opcode == Opcode::DebugRecord || self.calls_intrinsic(&["dbg."])
    }

    /// One entry for each edge, so a block may come twice.
    pub fn successors(&self) -> impl Iterator<Item = Symbol> {
        self.operands_in(Role::Successor).filter_map(Operand::local)
    }

    /// A phi's values, each with its block.
    pub fn incoming(&self) -> impl Iterator<Item = (&Operand, &Operand)> {
        self.operands.as_chunks().0.iter().map(|[value, block]| (value, block))
    }

    /// The type that a call returns, whether or not its whole signature is written.
    pub(crate) fn call_result(&self) -> Option<&Type> {
        match &self.main_type()?.1 {
            Type::Function { result, .. } => Some(result),
            result => Some(result),
        }
    }

    pub(crate) fn has_value(&self) -> bool {
        match self.opcode {
            Opcode::CatchSwitch => true,
            call if call.is_call() => self.call_result() != Some(&Type::Void),
            Opcode::Store | Opcode::Fence | Opcode::DebugRecord | Opcode::UseListOrder => false,
            Opcode::Opaque => self.name.is_some(),
            other => !other.is_terminator(),
        }
    }
}
