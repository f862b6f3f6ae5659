//! Makes a program tell `recorder.c` of its calls and of all that it reads and writes.

use ir::{
    Function, Instruction, InstructionId, Item, ItemKind, Module, Opcode, Operand, Role, Symbol,
    Type,
};

use super::library::{Effect, Heap, effect};
use crate::bugs::wrong_code::code::{Code, spelled, spliced, text};

const NOTE: &str = "llwhittle_note";
const ENTER: &str = "llwhittle_enter";
const LEAVE: &str = "llwhittle_leave";
const BYTES: &str = "llwhittle_bytes";
const STRING: &str = "llwhittle_string";

/// What a record of the trace stands for.
pub enum Site {
    Global(Symbol),
    Enter(Symbol),
    /// The next parameter of the function just entered, or the result of the call just ended.
    Value(Type),
    Leave,
    Alloca(Symbol, InstructionId),
    StartLifetime,
    Read(Option<Type>),
    Write(Option<Type>),
    /// Writes what was last read.
    Copy,
    /// The address is the callee's.
    Call(Symbol, InstructionId),
    /// A pointer that the call just begun is given.
    Argument,
    Free,
    Allocate,
    Return,
    Land(Symbol),
    /// The recorder's own: the calls that are open are not recorded to their end.
    Cut,
}

struct Instrumenter<'a> {
    code: Code<'a>,
    /// Allocas for the start of the function.
    frame: Code<'a>,
    sites: Vec<Site>,
    unmodelled: &'a [Symbol],
}

pub fn instrument(module: &Module, unmodelled: &[Symbol]) -> (Vec<u8>, Vec<Site>) {
    let (code, frame) = (Code::new(module, "llwhittle."), Code::new(module, "llwhittle.frame."));
    let mut this = Instrumenter { code, frame, sites: Vec::new(), unmodelled };
    let mut out = Vec::new();
    for item in module.items() {
        match item.function().filter(|function| !function.blocks.is_empty()) {
            Some(function) => out.extend(this.function(function).bytes()),
            None => out.extend_from_slice(&item.text),
        }
    }
    for item in module.globals().filter(|item| !item.is_reserved()) {
        this.global(item);
    }
    let globals = this.code.take();
    out.extend(
        format!("\ndefine hidden void @llwhittle_globals() {{\n{globals}  ret void\n}}\n").bytes(),
    );
    for name in [NOTE, ENTER, LEAVE, BYTES, STRING] {
        out.extend(format!("declare void @{name}(i32, i64, i64)\n").bytes());
    }
    (out, this.sites)
}

impl Instrumenter<'_> {
    fn global(&mut self, item: &Item) {
        let module = self.code.module;
        let is_used =
            item.kind == ItemKind::Definition || module.referrers(item.symbol).next().is_some();
        let Some(ty) = item.value_type().filter(|_| is_used && item.kind != ItemKind::Alias) else {
            return;
        };
        let is_opaque = matches!(module.resolve(&ty), Type::Named(..) | Type::Unknown);
        let size = if item.is_function() || is_opaque { "1".into() } else { self.size_of(&ty) };
        let address = self.integer(&self.code.pointer_to(&ty), &text(item.name()));
        self.record(NOTE, Site::Global(item.symbol), &address, &size);
    }

    fn function(&mut self, function: &Function) -> String {
        self.record(ENTER, Site::Enter(function.symbol), "0", "0");
        for (parameter, operand) in function.typed_parameters() {
            self.spill(&operand.ty, &text(&function.spelling(parameter).unwrap_or_default()));
        }
        for (index, block) in function.blocks.iter().enumerate() {
            if index > 0 {
                self.code.text += &format!("{}:\n", text(&block.spelling()[1..]));
            }
            for instruction in block.instructions.iter().filter(|it| !it.is_debug_info()) {
                self.instruction(function, index, instruction);
            }
        }
        let entry = function.blocks.first().filter(|block| block.has_label());
        let label = entry.map(|it| format!("{}:\n", text(&it.spelling()[1..]))).unwrap_or_default();
        let header = text(function.header.at(function.header.span));
        format!("\n{header}\n{label}{}{}}}\n", self.frame.take(), self.code.take())
    }

    fn instruction(&mut self, function: &Function, block: usize, it: &Instruction) {
        let module = self.code.module;
        let name = text(&it.result.and_then(|value| function.spelling(value)).unwrap_or_default());
        let stored = it.operands.iter().find(|operand| operand.role != Role::Address);
        let address = it.operands_in(Role::Address).next();
        let accessed = match it.opcode {
            Opcode::Load => module.result_type(it),
            Opcode::Store | Opcode::AtomicRmw | Opcode::CmpXchg => stored.map(|it| it.ty.clone()),
            _ => None,
        };
        if let Some((ty, address)) = accessed.zip(address) {
            let (address, size) = (self.operand(it, address), self.size_of(&ty));
            if it.opcode != Opcode::Store {
                self.record(BYTES, Site::Read(Some(ty.clone())), &address, &size);
            }
            self.code.line(text(it.at(it.span)));
            if it.opcode != Opcode::Load {
                self.record(BYTES, Site::Write(Some(ty)), &address, &size);
            }
            return;
        }
        match it.opcode {
            Opcode::Call | Opcode::Invoke => return self.call(function, block, it, &name),
            Opcode::Phi => return self.code.line(phi_after_invokes(function, block, it)),
            Opcode::Ret => self.record(LEAVE, Site::Leave, "0", "0"),
            _ => {}
        }
        self.code.line(text(it.at(it.span)));
        match (it.opcode, it.main_type(), module.result_type(it)) {
            (Opcode::LandingPad, ..) => self.record(NOTE, Site::Land(function.symbol), "0", "0"),
            (Opcode::Alloca, Some((_, ty)), Some(pointer)) => {
                let mut size = self.size_of(ty);
                if let Some(count) = it.operands.first() {
                    let count = self.operand(it, count);
                    size = self.code.value(format_args!("mul i64 {size}, {count}"));
                }
                // With a gap, the end of one variable is not the start of the next.
                self.code.value("alloca i64");
                let address = self.integer(&pointer, &name);
                self.record(NOTE, Site::Alloca(function.symbol, it.id), &address, &size);
            }
            _ => {}
        }
    }

    fn call(&mut self, function: &Function, block: usize, call: &Instruction, name: &str) {
        let effect = effect(self.code.module, self.unmodelled, call);
        let operands: Vec<_> = call.operands_in(Role::Argument).collect();
        let arguments: Vec<_> = operands.iter().map(|it| self.operand(call, it)).collect();
        let argument = |at: usize| arguments.get(at).map_or("-1", String::as_str);
        match effect {
            Effect::Copies => self.record(BYTES, Site::Read(None), argument(1), argument(2)),
            Effect::ReadsBytes(count) | Effect::ReadsStrings(count) => {
                let how = if matches!(effect, Effect::ReadsBytes(_)) { BYTES } else { STRING };
                (0..count)
                    .for_each(|at| self.record(how, Site::Read(None), argument(at), argument(2)));
            }
            Effect::StartsLifetime => {
                let pointer = argument(arguments.len().saturating_sub(1));
                self.record(NOTE, Site::StartLifetime, pointer, "0");
            }
            Effect::Outside(heap) => {
                let callee = self.callee(call);
                self.record(NOTE, Site::Call(function.symbol, call.id), &callee, "0");
                for at in (0..operands.len()).filter(|at| operands[*at].ty.is_pointer()) {
                    self.record(NOTE, Site::Argument, argument(at), "0");
                }
                if heap.frees_first {
                    self.record(NOTE, Site::Free, argument(0), "0");
                }
            }
            Effect::None | Effect::Fills => {}
        }
        // What is recorded after an `invoke` goes into a block of its own.
        let normal = call.operands_in(Role::Successor).next();
        let splices = (call.part("musttail").map(|it| (it.removal, String::new())).into_iter())
            .chain(normal.map(|it| (it.span, format!("%{}", after_invoke(block)))));
        self.code.line(text(&spliced(&call.text, splices)));
        if normal.is_some() {
            self.code.text += &format!("{}:\n", after_invoke(block));
        }
        match effect {
            Effect::Copies => self.record(NOTE, Site::Copy, argument(0), argument(2)),
            Effect::Fills => self.record(BYTES, Site::Write(None), argument(0), argument(2)),
            Effect::Outside(Heap { size, .. }) => {
                let result = self.code.module.result_type(call).unwrap_or(Type::Void);
                if let [first, others @ ..] = size {
                    let times = others.first().map_or("1", |at| argument(*at));
                    let size =
                        self.code.value(format_args!("mul i64 {}, {times}", argument(*first)));
                    let block = self.integer(&result, name);
                    self.record(NOTE, Site::Allocate, &block, &size);
                }
                self.record(NOTE, Site::Return, "0", "0");
                self.spill(&result, name);
            }
            _ => {}
        }
        if let Some(normal) = normal {
            self.code.line(format_args!("br label {}", text(call.at(normal.span))));
        }
    }

    fn callee(&mut self, call: &Instruction) -> String {
        let ty = match call.main_type() {
            Some((_, signature @ Type::Function { .. })) => signature.clone(),
            result => Type::Function {
                result: result.map_or(Type::Void, |(_, ty)| ty.clone()).into(),
                parameters: call.operands_in(Role::Argument).map(|it| it.ty.clone()).collect(),
                variadic: false,
            },
        };
        let callee = call.callee().map(|callee| text(call.at(callee.span))).unwrap_or_default();
        self.integer(&self.code.pointer_to(&ty), &callee)
    }

    fn spill(&mut self, ty: &Type, value: &str) {
        if matches!(ty, Type::Void | Type::Token) {
            return;
        }
        let (slot, pointer) =
            (self.frame.value(format!("alloca {}", spelled(ty))), self.code.pointer_to(ty));
        self.code.line(format_args!("store {} {value}, {} {slot}", spelled(ty), spelled(&pointer)));
        let (address, size) = (self.integer(&pointer, &slot), self.size_of(ty));
        self.record(BYTES, Site::Value(ty.clone()), &address, &size);
    }

    fn operand(&mut self, instruction: &Instruction, operand: &Operand) -> String {
        self.integer(&operand.ty, &text(instruction.at(operand.span)))
    }

    /// An address or a number as an `i64`.
    fn integer(&mut self, ty: &Type, value: &str) -> String {
        let cast = match ty {
            Type::Integer(64) => return value.to_owned(),
            Type::Integer(..64) => "zext",
            Type::Pointer { .. } => "ptrtoint",
            _ => return "0".into(),
        };
        self.code.value(format_args!("{cast} {} {value} to i64", spelled(ty)))
    }

    fn size_of(&self, ty: &Type) -> String {
        if let Some(bits) = ty.bits().filter(|_| ty.lanes().is_none() && !ty.is_pointer()) {
            return bits.div_ceil(8).to_string();
        }
        let (pointer, ty) = (spelled(&self.code.pointer_to(ty)), spelled(ty));
        format!("ptrtoint ({pointer} getelementptr ({ty}, {pointer} null, i32 1) to i64)")
    }

    fn record(&mut self, how: &str, site: Site, address: &str, size: &str) {
        let number = self.sites.len();
        self.sites.push(site);
        self.code.line(format_args!("call void @{how}(i32 {number}, i64 {address}, i64 {size})"));
    }
}

fn after_invoke(block: usize) -> String {
    format!("llwhittle.after.{block}")
}

fn phi_after_invokes(function: &Function, block: usize, phi: &Instruction) -> String {
    let rerouted = phi.operands_in(Role::Incoming).filter_map(|incoming| {
        let from = function.analysis().block(incoming.local()?)?;
        let invoke = function.blocks[from].terminator().filter(|it| it.opcode == Opcode::Invoke)?;
        (invoke.successors().next()? == function.blocks[block].name)
            .then(|| (incoming.span, format!("%{}", after_invoke(from))))
    });
    text(&spliced(&phi.text, rerouted))
}
