//! One opt or llc, set up so that what it makes of a function can be judged.

use std::sync::Arc;

use bstr::ByteSlice;
use interestingness::{Format, Invocation, Test, Tool, Toolchain, triple_of};
use ir::{Bytes, Cleanup, Edit, ItemKind, Module, Opcode, Operand, Place, Role, Type};

use super::native::{Machine, Runner, Tools};
use crate::bugs::wrong_code::build::{self, Build, Made, Unbuilt};
use crate::case::Context;
use crate::case::dumps::module_of_mir;
use crate::trouble::{Explain, Result};

/// Every target has it, just after instruction selection. The IR is final by then.
const AFTER_SELECTION: &str = "-stop-after=finalize-isel";
/// AMDGPU's selector gives up on much that its IR passes get right.
const BEFORE_AMDGPU_SELECTION: &str = "-stop-before=amdgpu-isel";
const STOPS: [&str; 2] = ["stop-before", "stop-after"];
/// With no datalayout the interpreter takes this machine's, and opt takes LLVM's defaults.
const DEFAULT_LAYOUT: &[u8] = b"target datalayout = \"e\"\n";

#[derive(Clone)]
pub struct Compiler {
    /// It has either an opt or an llc.
    pub build: Build,
    /// Without one, the output is IR, and is interpreted.
    pub native: Option<Arc<Runner>>,
}

impl Compiler {
    /// `flags`, run in the way that `like` is. Also gives `module` with the triple and the
    /// datalayout that this compiler takes it to have.
    pub fn new(
        cx: &Context,
        (like, flags): (&Test, &Invocation),
        toolchain: &Toolchain,
        module: &Module,
    ) -> Made<(Self, Bytes)> {
        let flags = flags.without(&["disable-output", "filetype"]);
        let any = Self { build: Build::idle(cx, toolchain.clone()), native: None };
        let with = |flags: &Invocation| {
            any.running(like, flags).context("libLLVM cannot run this command")
        };
        if flags.tool == Some(Tool::Opt) {
            let this = with(&flags.with("-S"))?;
            let text = established!(this.with_target(module));
            return Ok(Ok((this, text)));
        }
        let text = established!(with(&flags.with(AFTER_SELECTION))?.with_target(module));
        let triple = triple_of(&text);
        let this = match Machine::of(triple) {
            _ if STOPS.iter().any(|it| flags.has(it)) => with(&flags)?,
            Some(machine) => with(&flags.with("-filetype=obj"))?.run_on(machine)?,
            None if triple.is_some_and(|it| it.starts_with("amdg")) => {
                with(&flags.with(BEFORE_AMDGPU_SELECTION))?
            }
            None => with(&flags.with(AFTER_SELECTION))?,
        };
        Ok(Ok((this, text)))
    }

    /// `flags` in place of its own, run in the way that `like` is.
    pub fn running(&self, like: &Test, flags: &Invocation) -> Option<Self> {
        let test = like.with_invocation(&flags.on_candidate("output"))?;
        let is_opt = flags.tool == Some(Tool::Opt);
        let (opt, llc) = if is_opt { (Some(test), None) } else { (None, Some(test)) };
        Some(self.with_build(Build { opt, llc, ..self.build.clone() }))
    }

    pub fn run_on(mut self, machine: &'static Machine) -> Result<Self> {
        self.native = Some(Runner::new(Tools::find(machine, &self.build.cx)?).into());
        self.build.runner = build::Runner::Native;
        Ok(self)
    }

    pub fn with_build(&self, build: Build) -> Self {
        Self { build, native: self.native.clone() }
    }

    pub fn test(&self) -> &Test {
        self.build.opt.iter().chain(&self.build.llc).next().expect("it has an opt or an llc")
    }

    /// With no files.
    pub fn flags(&self) -> Invocation {
        self.build.stages().swap_remove(0).1
    }

    pub fn is_opt(&self) -> bool {
        self.build.opt.is_some()
    }

    /// IR, MIR or an object file.
    pub fn compile(&self, module: &[u8]) -> Made<Vec<u8>> {
        if self.is_opt() { self.build.optimise(module) } else { self.build.generate(module) }
    }

    /// `ir`, which this compiler has made, as it is to be judged.
    ///
    /// AMDGPU's passes claim more alignment than a work-item's slice of shared memory has. Whether
    /// that does harm depends on the processor's mode, which only the selector knows.
    pub fn judged(&self, ir: Module) -> Module {
        let is_amdgpu = ir
            .items_of(ItemKind::Setting)
            .any(|it| triple_of(&it.text).is_some_and(|it| it.starts_with("amdg")));
        if self.is_opt() || !is_amdgpu {
            return ir;
        }
        let mut edits = Vec::new();
        for function in ir.definitions() {
            for instruction in function.instructions() {
                let is_shared = |it: &&Operand| matches!(it.ty, Type::Pointer { space: 3, .. });
                let is_access = matches!(instruction.opcode, Opcode::Load | Opcode::Store);
                let place = Place::Instruction(function.symbol, instruction.id);
                let claims =
                    instruction.operands.iter().filter(is_shared).filter_map(|it| match it.role {
                        Role::Address if is_access => instruction.part("align"),
                        Role::Argument => instruction
                            .parts_in(it.whole)
                            .find(|it| instruction.head(it) == b"align"),
                        _ => None,
                    });
                edits.extend(claims.map(|it| Edit::Splice {
                    place,
                    span: it.span,
                    text: "align 1".into(),
                }));
            }
        }
        ir.apply(&edits, Cleanup::Minimal)
    }

    /// LLVM replaces or upgrades a module's datalayout as it reads it, and the interpreter must
    /// agree.
    pub fn with_target(&self, module: &Module) -> Made<Bytes> {
        let is_target = |it: &&ir::Item| {
            it.kind == ItemKind::Setting
                && matches!(it.statement().keyword(), b"triple" | b"datalayout")
        };
        let lines = |module: &Module| -> Vec<u8> {
            let statements = module.items().filter(is_target).map(|it| it.statement());
            statements.flat_map(|it| [it.at(it.span), b"\n"].concat()).collect()
        };
        let asking = match &self.native {
            Some(_) => self
                .running(self.test(), &self.flags().without(&["filetype"]).with(AFTER_SELECTION)),
            None => None,
        };
        let output = established!(asking.as_ref().unwrap_or(self).compile(&lines(module)));
        let mut target = match ir_in(&output) {
            Ok(read) => lines(&read),
            Err(unread) => return Ok(Err(unread)),
        };
        if !target.contains_str("datalayout") {
            target.splice(..0, DEFAULT_LAYOUT.iter().copied());
        }
        if target == lines(module) {
            return Ok(Ok(module.print().into()));
        }
        target.extend(module.items().filter(|it| !is_target(it)).flat_map(|it| it.text.clone()));
        Ok(Ok(target.into()))
    }
}

/// The IR that opt prints, or that llc prints at the start of MIR.
pub fn ir_in(output: &[u8]) -> Result<Module, Unbuilt> {
    let text = match Format::detect(output) {
        Format::Mir => module_of_mir(&String::from_utf8_lossy(output)).map(String::into_bytes),
        Format::Text => Some(output.to_vec()),
        _ => None,
    };
    let module = text.and_then(|it| Module::read(it).ok());
    module.ok_or(Unbuilt::Unrun("the compiler's output is no IR that we can read"))
}
