//! What LLVM's verifier allows, as far as edits need to know.

use rustc_hash::FxHashSet;

use crate::{
    Function, Instruction, Item, ItemKind, Module, Opcode, Operand, Role, Space, Symbol, Type,
    Value,
};

/// Intrinsics whose pointer must be an alloca or a global, not just any value.
const NEED_THE_OBJECT: &[&str] = &[
    "lifetime.",
    "localescape",
    "localrecover",
    "gcroot",
    "stackprotector",
    "threadlocal.address",
    "init.trampoline",
    "coro.id",
    "coro.suspend.async",
    "coro.end.async",
    "coro.async.",
    "coro.prepare.",
    "coro.await.",
    "instrprof.",
    "eh.typeid.for",
    "experimental.gc.statepoint",
    "experimental.patchpoint",
    "amdgcn.cs.chain",
];

/// Attributes that tie an argument to where it came from.
const PINNING: &[&str] = &["swifterror", "inalloca", "preallocated", "immarg"];

impl Instruction {
    /// Whether `operand` cannot be swapped for another value, so goes only with this instruction.
    pub(crate) fn depends_on_identity(&self, operand: &Operand) -> bool {
        match operand.role {
            Role::Argument => {
                !operand.ty.is_plain()
                    || operand.ty.is_pointer() && self.calls_intrinsic(NEED_THE_OBJECT)
                    || self.is_marked(operand, PINNING)
            }
            Role::Bundle => !operand.ty.is_plain() || self.part("\"deopt\"").is_none(),
            _ => false,
        }
    }

    /// Whether nothing is lost but its value when it goes.
    pub fn is_pure(&self) -> bool {
        use Opcode::*;
        match self.opcode {
            Load => self.part("volatile").is_none(),
            Call => self.result.is_some() && self.intrinsic().is_some(),
            Unary | Binary | Compare | Cast | ExtractElement | InsertElement | ShuffleVector
            | ExtractValue | InsertValue | Alloca | GetElementPtr | Phi | Select => true,
            _ => false,
        }
    }

    /// A `ret` of its value must follow such a call.
    pub fn must_precede_return(&self) -> bool {
        self.opcode == Opcode::Call
            && (self.part("musttail").is_some()
                || self.calls_intrinsic(&["experimental.deoptimize"]))
    }
}

impl Function {
    /// Whether the block at `index` ends in a call and a `ret` that belong together.
    pub fn ends_in_tail_call(&self, index: usize) -> bool {
        self.blocks[index].instructions.iter().rev().take(3).any(|it| it.must_precede_return())
    }

    /// Whether an instruction other than a terminator can go.
    pub fn is_removable(&self, instruction: &Instruction) -> bool {
        let analysis = self.analysis();
        let is_last = analysis
            .position(instruction.id)
            .is_none_or(|at| at.index + 1 == self.blocks[at.block].instructions.len());
        let feeds_tail_return = || {
            let at = analysis.position(instruction.id);
            instruction.opcode == Opcode::Cast
                && at.is_some_and(|at| self.ends_in_tail_call(at.block))
        };
        let is_declared_scope = instruction.calls_intrinsic(&["localescape"]);
        !is_last && !instruction.opcode.is_pad() && !feeds_tail_return() && !is_declared_scope
    }

    pub fn has_attachment(&self, name: &str) -> bool {
        self.header.part(name).is_some()
    }

    /// Whether the calling convention and the parameters let it return a value.
    pub fn may_return_value(&self) -> bool {
        let void_only = ["amdgpu_kernel", "spir_kernel", "amdgpu_cs_chain", "x86_intrcc", "sret"];
        !void_only.iter().any(|word| self.header.part(word).is_some())
    }
}

impl Module {
    /// Whether an operand can be any other value of its type.
    pub fn is_free(&self, function: &Function, instruction: &Instruction, index: usize) -> bool {
        let Some(operand) = instruction.operands.get(index) else { return false };
        let is_swift_error = || {
            let local = operand.local();
            let alloca = local.and_then(|local| function.definer(local));
            alloca.is_some_and(|alloca| alloca.part("swifterror").is_some())
        };
        let position = || function.analysis().position(instruction.id);
        operand.ty.is_plain()
            && !instruction.depends_on_identity(operand)
            && match operand.role {
                Role::Plain if instruction.opcode == Opcode::Ret => {
                    !position().is_some_and(|at| function.ends_in_tail_call(at.block))
                }
                Role::Plain | Role::Condition | Role::Lane | Role::Bundle => true,
                Role::Address => !is_swift_error(),
                Role::Argument => !self.is_immediate(instruction, index),
                Role::Index => !self.is_field_index(instruction, index),
                _ => false,
            }
    }

    /// Whether an operand is an argument that an intrinsic needs to be constant.
    pub fn is_immediate(&self, call: &Instruction, index: usize) -> bool {
        let Some(argument) = call.operands.get(index).filter(|it| it.local().is_none()) else {
            return false;
        };
        if call.callee().is_some_and(|callee| callee.value == Value::Assembly) {
            return true;
        }
        let Some(callee) = call.intrinsic().and(call.called_function()) else { return false };
        let is_integer = matches!(argument.ty, Type::Integer(_));
        // LLVM adds `immarg` itself, so a declaration may well lack it.
        let header = self.item(callee).map(Item::statement);
        match header.filter(|header| header.part("immarg").is_some()) {
            Some(header) => (header.operands.get(index.wrapping_sub(1)))
                .is_none_or(|parameter| header.is_marked(parameter, &["immarg"])),
            None => is_integer && !call.calls_intrinsic(TAKE_ANY_INTEGER),
        }
    }

    /// Whether an operand of `getelementptr` picks a struct's field, and so must stay as it is.
    pub fn is_field_index(&self, gep: &Instruction, index: usize) -> bool {
        let Some(outer) = index.checked_sub(2) else { return false };
        match self.indexed_types(gep).get(outer) {
            Some(Some(outer)) => matches!(self.resolve(outer), Type::Struct { .. }),
            _ => true,
        }
    }

    /// Whether a global must keep its body or initialiser for as long as its users stay.
    pub fn needs_definition(&self, global: Symbol) -> bool {
        let is_variable = self.item(global).is_some_and(|item| item.kind == ItemKind::Variable);
        let checks_it = |call: &Instruction| {
            (is_variable || !call.calls_intrinsic(&["coro.id"]))
                && call.calls_intrinsic(&["localrecover", "coro.id", "eh.recoverfp"])
                && call.references.iter().any(|(_, symbol)| *symbol == global)
        };
        let may_check = |user: &&Item| {
            user.symbol != global
                && user.kind == ItemKind::Definition
                && self.checking_intrinsics().iter().any(|it| user.mentions(*it))
        };
        let users = self.referrers(global).filter(may_check).filter_map(Item::function);
        users.flat_map(Function::instructions).any(checks_it)
    }

    fn checking_intrinsics(&self) -> Vec<Symbol> {
        let names =
            ["llvm.localrecover", "llvm.coro.id", "llvm.coro.id.async", "llvm.eh.recoverfp"];
        let symbols = names.map(|name| Symbol::unquoted(Space::Global, name.as_bytes()));
        symbols.into_iter().filter(|symbol| self.item(*symbol).is_some()).collect()
    }

    /// Whether parameters can come and go, with every call changed to match.
    pub fn has_free_signature(&self, function: Symbol) -> bool {
        self.may_change_signature(function)
            && !self.signature_uses().in_tail_calls.contains(&function)
    }

    /// Like `has_free_signature`, given that both ends of each `musttail` call change alike.
    pub fn may_change_signature(&self, function: Symbol) -> bool {
        let Some(item) = self.item(function).filter(|item| item.is_function()) else {
            return false;
        };
        let header = item.statement();
        let fixed = ["x86_intrcc", "inalloca", "preallocated", "allocsize"];
        let counts_parameters = |group: &Item| group.statement().part("allocsize").is_some();
        let mut groups =
            header.references.iter().filter(|it| it.1.space() == Space::AttributeGroup);
        !item.is_reserved()
            && !header.list.is_empty()
            && !self.signature_uses().typed_elsewhere.contains(&function)
            && !fixed.iter().any(|word| header.part(word).is_some())
            && !groups.any(|(_, group)| self.item(*group).is_some_and(counts_parameters))
    }

    fn signature_uses(&self) -> &SignatureUses {
        self.signature_uses.get_or_init(|| {
            let mut uses = SignatureUses::default();
            self.items().for_each(|item| uses.note(item, self.dialect.opaque_pointers));
            uses
        })
    }
}

/// The functions whose type matters to more than their plain calls.
#[derive(Debug, Default)]
pub(crate) struct SignatureUses {
    in_tail_calls: FxHashSet<Symbol>,
    typed_elsewhere: FxHashSet<Symbol>,
}

impl SignatureUses {
    fn note(&mut self, user: &Item, opaque_pointers: bool) {
        let has = |word: &str| {
            user.kind == ItemKind::Definition
                && memchr::memmem::find(&user.text, word.as_bytes()).is_some()
        };
        if let Some(function) = has("musttail").then(|| user.function()).flatten() {
            for call in function.instructions().filter(|it| it.part("musttail").is_some()) {
                self.in_tail_calls.extend(call.called_function().into_iter().chain([user.symbol]));
            }
        }
        // Opaque pointers hide a function's type from its other uses, unless an intrinsic checks it.
        if opaque_pointers && user.kind != ItemKind::Alias && !has("@llvm.coro.") {
            return;
        }
        let is_global = |it: &Symbol| it.space() == Space::Global;
        let Some(function) = user.function() else {
            return self.typed_elsewhere.extend(user.references.iter().copied().filter(is_global));
        };
        if !opaque_pointers {
            self.typed_elsewhere.extend(function.header.references.iter().map(|it| it.1));
        }
        for instruction in function.instructions() {
            let callee = instruction.called_function().and(instruction.callee()).map(|it| it.span);
            let others = instruction.references.iter().filter(|(span, _)| Some(*span) != callee);
            self.typed_elsewhere.extend(others.map(|it| it.1).filter(is_global));
        }
    }
}

/// Intrinsics that are known to take no `immarg` integer.
const TAKE_ANY_INTEGER: &[&str] = &[
    "smin",
    "smax",
    "umin",
    "umax",
    "fsh",
    "sadd",
    "uadd",
    "ssub",
    "usub",
    "smul.with",
    "umul.with",
    "assume",
    "ctpop",
    "bswap",
];
