//! The module that calls the functions under test, and stands in for all that they call.
//!
//! It is compiled apart and unoptimised, so no pass sees both sides. What it does is in a script.
//! Its own pointers are typed, which every LLVM reads.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use ir::{Function, Item, ItemKind, Module, Symbol, Type, Value};

use super::helpers;
use super::machine::Machine;
use super::signature::{Passed, Signature, features};
use crate::bugs::wrong_code::code::{Code, bytes_type, plain_name, spelled, string, text};

const RUNTIME: &str = include_str!("runtime.ll");
/// The file from which a driver with no script of its own reads one.
pub const SCRIPT_FILE: &str = "script";
pub const LONGEST_SCRIPT: usize = 32 << 20;
pub const MEMORY_BYTES: u32 = 16 << 20;
/// A declared variable may be longer than its type says.
pub const SPARE_BYTES: usize = 4096;
/// The first bases: none, a pointer that the script has followed, and the driver's memory.
pub const NULL: Address = Address { base: 0, offset: 0 };
pub const FOLLOWED: Address = Address { base: 1, offset: 0 };
pub const MEMORY: Address = Address { base: 2, offset: 0 };
/// The linker defines it.
const OFFSET_TABLE: &str = "_GLOBAL_OFFSET_TABLE_";

#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub base: u32,
    pub offset: i32,
}

/// A caller or a stand-in, which passes values through the driver's memory.
pub struct Port {
    pub code: Address,
    pub signature: Signature,
    pub arguments: Vec<Address>,
    pub result: Address,
}

pub struct StandIn {
    /// `None` for a function that is called through a pointer.
    pub name: Option<String>,
    pub port: Port,
    /// While this holds the number of the input, the script is not told of its calls.
    pub unheard: Address,
}

pub struct Driver {
    pub callers: HashMap<Symbol, Port>,
    /// The script knows each by its index plus one.
    pub stand_ins: Vec<StandIn>,
    /// With the bytes that are known to be there.
    pub variables: HashMap<String, (Address, usize)>,
    /// Functions that nothing here supplies. The script knows each by minus its index, less one.
    pub missing: Vec<String>,
    /// The bytes of memory that the ports take. The first four hold the number of the input.
    pub reserved: u32,
    bases: Vec<String>,
    text: String,
    machine: &'static Machine,
    /// For the code that passes no value of the module's.
    features: String,
}

impl Address {
    pub fn plus(self, bytes: i64) -> Option<Self> {
        Some(Self { offset: self.offset.checked_add(bytes.try_into().ok()?)?, ..self })
    }
}

impl Driver {
    /// `undefined` are the symbols that the module's object file needs.
    pub fn new(module: &Module, undefined: &[String], machine: &'static Machine) -> Self {
        let first = module.definitions().next();
        let mut this = Self {
            callers: HashMap::new(),
            stand_ins: Vec::new(),
            variables: HashMap::new(),
            missing: Vec::new(),
            reserved: 4,
            bases: ["null", "null", &in_memory(0)].map(Into::into).into(),
            text: String::new(),
            machine,
            features: first.map_or("nounwind".into(), |it| features(module, it)),
        };
        let settings = module.items_of(ItemKind::Setting).map(Item::statement);
        for target in settings.filter(|it| matches!(it.keyword(), b"triple" | b"datalayout")) {
            writeln!(this.text, "{}", text(target.at(target.span))).ok();
        }
        // LLVM 15 and 16 go by the first pointer that they read.
        if module.dialect.opaque_pointers {
            this.text += "%driver.first = type { ptr }\n";
        }
        for ty in module.items_of(ItemKind::Type).map(Item::statement) {
            writeln!(this.text, "{}", text(ty.at(ty.span))).ok();
        }
        let own = helpers::of_driver(machine).iter().copied();
        let mut needed: BTreeSet<_> =
            undefined.iter().map(String::as_str).chain(own).map(str::to_owned).collect();
        for item in module.globals().filter(|it| !it.is_reserved() && it.symbol.number().is_none())
        {
            if this.take(module, item).is_some() {
                needed.remove(&plain_name(item));
            }
        }
        this.stand_in_for_pointers(module);
        needed.iter().filter(|it| *it != OFFSET_TABLE).for_each(|it| this.supply(it));
        this
    }

    /// `None` if `item` is declared, and still needs a definition.
    fn take(&mut self, module: &Module, item: &Item) -> Option<()> {
        let (statement, name) = (item.statement(), plain_name(item));
        let is_local = ["internal", "private", "available_externally"].map(|it| statement.part(it));
        match item.kind {
            _ if is_local.iter().any(Option::is_some) => {
                return is_local[2].is_none().then_some(());
            }
            ItemKind::Definition => _ = self.caller(module, item),
            ItemKind::Variable => self.variable(module, item),
            ItemKind::Declaration => {
                let is_supplied =
                    helpers::is_known_to_backends(&name) || helpers::definition(&name).is_some();
                let user = module.referrers(item.symbol).next().filter(|_| !is_supplied)?;
                let signature = Signature::of(module, statement)?;
                self.stand_in(module, (Some(name), &text(item.name())), signature, user.function());
            }
            _ => {}
        }
        Some(())
    }

    fn variable(&mut self, module: &Module, item: &Item) {
        let (statement, name) = (item.statement(), text(item.name()));
        let is_declared = statement.operands.is_empty();
        let ty = item.value_type().filter(|it| is_declared && is_sized(module, it));
        let bounded = if !is_declared || ty.is_some() { usize::MAX } else { SPARE_BYTES };
        let ty =
            format!("{{ {}, [{SPARE_BYTES} x i8] }}", ty.map_or("i8".into(), |it| spelled(&it)));
        let is_per_thread = statement.part("thread_local").is_some();
        let local = if is_per_thread { "thread_local " } else { "" };
        match is_declared {
            true => {
                writeln!(self.text, "{name} = hidden {local}global {ty} zeroinitializer, align 256")
            }
            false => writeln!(self.text, "{name} = external {local}global {ty}"),
        }
        .ok();
        if !is_per_thread {
            let address = self.base(format!("bitcast ({ty}* {name} to i8*)"));
            self.variables.insert(plain_name(item), (address, bounded));
        }
    }

    fn caller(&mut self, module: &Module, item: &Item) -> Option<()> {
        let (function, name) = (item.function()?, text(item.name()));
        let signature = Signature::of(module, &function.header)?;
        let own = format!("@driver.call.{}", self.callers.len());
        let port = self.port(format!("void ()* {own}"), signature);
        let (signature, mut code) = (&port.signature, Code::new(module, "v"));
        let passed = signature.parameters.iter().zip(&port.arguments);
        let values: Vec<_> = passed.map(|(it, at)| load(&mut code, it, *at)).collect();
        let head = signature.head();
        let types = signature.parameters.iter().map(|it| spelled(&it.ty) + ", ");
        let rest = signature.is_variadic.then(|| format!(" ({}...)", types.collect::<String>()));
        let arguments = signature.list(|at| values[at].clone(), false);
        let call = format!("call {head}{} {name}{arguments}", rest.unwrap_or_default());
        match &signature.result {
            Some(result) => {
                let value = code.value(call);
                store(&mut code, result, &value, port.result);
            }
            None => code.line(call),
        }
        let (parameters, features) =
            (signature.list(|_| String::new(), true), features(module, function));
        let body = format!("{}  ret void\n", code.text);
        writeln!(self.text, "\ndeclare {head} {name}{parameters} {features}").ok();
        writeln!(self.text, "define internal void {own}() {features} {{\n{body}}}").ok();
        self.callers.insert(item.symbol, port);
        Some(())
    }

    fn stand_in_for_pointers(&mut self, module: &Module) {
        for function in module.definitions() {
            let is_indirect = |it: &&ir::Instruction| {
                it.callee().is_some_and(|it| matches!(it.value, Value::Local(_)))
            };
            for call in function.instructions().filter(is_indirect) {
                let Some(signature) = Signature::of(module, call) else { continue };
                let mut known = self.stand_ins.iter().filter(|it| it.name.is_none());
                if known.all(|it| it.port.signature != signature) {
                    let name = format!("@driver.callback.{}", self.stand_ins.len());
                    self.stand_in(module, (None, &name), signature, Some(function));
                }
            }
        }
    }

    fn stand_in(
        &mut self,
        module: &Module,
        (name, spelling): (Option<String>, &str),
        signature: Signature,
        caller: Option<&Function>,
    ) {
        let pointer = format!("{}* {spelling}", spelled(&signature.function_type()));
        let (port, unheard) = (self.port(pointer, signature), self.reserve(4));
        let (signature, mut code) = (&port.signature, Code::new(module, "v"));
        for (at, (passed, slot)) in signature.parameters.iter().zip(&port.arguments).enumerate() {
            store(&mut code, passed, &format!("%a{at}"), *slot);
        }
        let number = Passed { ty: Type::Integer(32), attributes: String::new(), room: 4 };
        let [input, mark] = [MEMORY, unheard].map(|at| load(&mut code, &number, at));
        let is_unheard = code.value(format_args!("icmp eq i32 {input}, {mark}"));
        code.line(format_args!("br i1 {is_unheard}, label %reply, label %tell\ntell:"));
        code.line(format_args!("call void @driver.arrive(i32 {})", self.stand_ins.len() + 1));
        code.line("br label %reply\nreply:");
        let result = signature.result.as_ref().map(|it| match signature.returned {
            Some(at) if signature.parameters[at].ty == it.ty => {
                format!("{} %a{at}", spelled(&it.ty))
            }
            _ => format!("{} {}", spelled(&it.ty), load(&mut code, it, port.result)),
        });
        code.line(format_args!("ret {}", result.unwrap_or("void".into())));
        let features = caller.map_or(self.features.clone(), |it| features(module, it));
        let (head, parameters) = (signature.head(), signature.list(|at| format!("%a{at}"), true));
        let header = format!("define hidden {head} {spelling}{parameters} {features}");
        writeln!(self.text, "\n{header} {{\n{}}}", code.text).ok();
        self.stand_ins.push(StandIn { name, port, unheard });
    }

    /// A run that reaches a function which cannot be supplied says so, and is no evidence.
    fn supply(&mut self, name: &str) {
        if let Some(definition) = helpers::definition(name) {
            self.text += &self.filled(&format!("\n{definition}"));
        } else if !helpers::is_linked(name, self.machine) {
            self.missing.push(name.into());
            let (name, who) = (string(name.as_bytes()), self.missing.len());
            // One such as `__stack_chk_guard` is read as a variable.
            let header = format!("define hidden void @{}() {} align 16", &name[1..], self.features);
            let body = format!("  call void @driver.arrive(i32 -{who})\n  unreachable\n");
            writeln!(self.text, "\n{header} {{\n{body}}}").ok();
        }
    }

    fn port(&mut self, code: String, signature: Signature) -> Port {
        let arguments = signature.parameters.iter().map(|it| self.reserve(it.room)).collect();
        let result = self.reserve(signature.result.as_ref().map_or(1, |it| it.room));
        Port { code: self.base(format!("bitcast ({code} to i8*)")), signature, arguments, result }
    }

    fn base(&mut self, constant: String) -> Address {
        self.bases.push(constant);
        Address { base: self.bases.len() as u32 - 1, offset: 0 }
    }

    fn reserve(&mut self, room: u32) -> Address {
        let start = self.reserved.next_multiple_of(room);
        self.reserved = start + room;
        Address { offset: start as i32, ..MEMORY }
    }

    fn filled(&self, template: &str) -> String {
        let [read, write, open, exit] = self.machine.numbers.map(|it| it.to_string());
        let blanks = [
            ("WORD", format!("i{}", self.machine.word_bits)),
            ("SYSTEM_CALL", self.machine.system_call.into()),
            ("SYS_READ", read),
            ("SYS_WRITE", write),
            ("SYS_OPEN", open),
            ("SYS_EXIT", exit),
            ("BASES", format!("[{} x i8*]", self.bases.len())),
            ("FEATURES", self.features.clone()),
        ];
        blanks.iter().fold(template.into(), |text, (blank, value)| text.replace(blank, value))
    }

    /// The whole module. It holds `script`, or else reads [`SCRIPT_FILE`].
    pub fn module(&self, script: Option<&[u8]>) -> String {
        let bytes = |name: &str, kind: &str, length: usize, contents: &str| {
            let ty = spelled(&bytes_type(length as u64));
            let variable =
                format!("@driver.{name} = internal {kind} {ty} {contents}, align 4096\n");
            (variable, format!("i8* bitcast ({ty}* @driver.{name} to i8*)"))
        };
        let (memory, _) = bytes("memory", "global", MEMORY_BYTES as usize, "zeroinitializer");
        let ((buffer, start), mut reading) = match script {
            Some(script) => (bytes("script", "constant", script.len(), &string(script)), None),
            None => (bytes("script", "global", LONGEST_SCRIPT, "zeroinitializer"), Some(())),
        };
        let file = format!("{SCRIPT_FILE}\0");
        let (name, path) = bytes("file", "constant", file.len(), &string(file.as_bytes()));
        let reading = reading.take().map(|()| {
            self.filled(&format!(
                "  %file = call WORD @driver.system(WORD SYS_OPEN, WORD -100, WORD ptrtoint ({path} to WORD), WORD 0)\n  \
                 %count = call WORD @driver.system(WORD SYS_READ, WORD %file, WORD ptrtoint ({start} to WORD), WORD {LONGEST_SCRIPT})\n"
            ))
        });
        let name = reading.as_ref().map_or("", |_| &name);
        let bases: Vec<_> = self.bases.iter().map(|it| format!("  i8* {it}")).collect();
        format!(
            "{}\n{memory}{name}{buffer}@driver.bases = internal global [{} x i8*] [\n{}\n]\n\n\
             define internal i8* @driver.load() {} {{\n{}  ret {start}\n}}\n\n{}",
            self.text,
            bases.len(),
            bases.join(",\n"),
            self.features,
            reading.as_deref().unwrap_or_default(),
            self.filled(RUNTIME)
        )
    }
}

/// Whether a variable of this type is as long as its type says.
fn is_sized(module: &Module, ty: &Type) -> bool {
    match module.resolve(ty) {
        Type::Array { length, .. } => *length > 0,
        Type::Struct { fields, .. } => {
            fields.last().is_some_and(|it| !matches!(it, Type::Array { length: 0, .. }))
        }
        other => other.is_pointer() || other.bits().is_some(),
    }
}

fn in_memory(offset: i32) -> String {
    let ty = spelled(&bytes_type(MEMORY_BYTES.into()));
    format!("getelementptr ({ty}, {ty}* @driver.memory, i32 0, i32 {offset})")
}

fn slot(code: &Code, passed: &Passed, at: Address) -> String {
    let pointer = spelled(&code.pointer_to(&passed.ty));
    format!("{pointer} bitcast (i8* {} to {pointer})", in_memory(at.offset))
}

fn load(code: &mut Code, passed: &Passed, at: Address) -> String {
    code.value(format!("load {}, {}", spelled(&passed.ty), slot(code, passed, at)))
}

fn store(code: &mut Code, passed: &Passed, value: &str, at: Address) {
    code.line(format!("store {} {value}, {}", spelled(&passed.ty), slot(code, passed, at)));
}
