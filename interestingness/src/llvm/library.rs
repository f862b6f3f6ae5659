//! A loaded libLLVM, and the things it does to a module.

use std::ffi::{CString, OsStr, c_int};
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr::{null, null_mut};

use serde::{Deserialize, Serialize};

use super::api::{Api, Ref, Text, to_string};
use super::module::{Module, c_string};
use crate::protocol::{Product, Refusal};
use crate::{Emit, Pipeline, memory};

/// Far more than `sizeof(raw_fd_ostream)`, which is about 100.
const STREAM_WORDS: usize = 64;

/// In the order of `LLVMRelocMode` and `LLVMCodeModel`.
const RELOCATION_MODELS: &[&str] =
    &["default", "static", "pic", "dynamic-no-pic", "ropi", "rwpi", "ropi-rwpi"];
const CODE_MODELS: &[&str] = &["default", "jit", "tiny", "small", "kernel", "medium", "large"];

pub(super) struct Library {
    pub api: &'static Api,
    /// What LLVM writes goes here: `/dev/null`, until [`Self::write_to`].
    sink: OwnedFd,
    null: File,
    /// A `raw_fd_ostream` on `sink`, if there is a C++ API.
    stream: Ref,
}

/// What a target machine is made from.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Target {
    pub triple: String,
    pub cpu: String,
    pub features: String,
    level: u8,
    relocation_model: c_int,
    code_model: c_int,
}

#[derive(Clone, Copy)]
pub(super) struct Machine {
    raw: Ref,
    layout: Ref,
}

/// Code generation for one machine and one module.
pub(super) struct Codegen {
    machine: Machine,
    file_type: c_int,
    /// The scheduled passes, if there is a C++ API.
    passes: Option<Ref>,
}

impl Library {
    pub fn load(path: &OsStr) -> Result<Self, Refusal> {
        let api = Api::load(path).map_err(Refusal::Library)?;
        let null = File::options().write(true).open("/dev/null")?;
        let sink = null.try_clone()?.into();
        let stream = Box::into_raw(Box::new([0u64; STREAM_WORDS])).cast();
        let library = Self { api, sink, null, stream };
        library.open_stream();
        Ok(library)
    }

    fn open_stream(&self) {
        if let Some(cxx) = &self.api.cxx {
            // SAFETY: the storage is large enough, aligned and never freed. The stream does not
            // close the descriptor, which stays open as long as the library.
            unsafe { (cxx.open_stream)(self.stream, self.sink.as_raw_fd(), false, false, 0) };
        }
    }

    /// Writes out what the stream holds, and has it go on from where the sink now is.
    fn flush(&self) {
        if let Some(cxx) = &self.api.cxx {
            // SAFETY: the stream is open, and another takes its place before anything can use it.
            unsafe { (cxx.close_stream)(self.stream) };
        }
        self.open_stream();
    }

    /// `None` before LLVM 16.
    pub fn major(&self) -> Option<u32> {
        let mut major = 0;
        // SAFETY: the function allows null for the parts that are not wanted.
        unsafe { (self.api.get_version?)(&mut major, null_mut(), null_mut()) };
        Some(major)
    }

    /// Sets LLVM's global options. On a bad flag it complains and exits, as the tools do.
    pub fn parse_flags(&self, flags: &[String]) {
        let words = ["LLVM"].into_iter().chain(flags.iter().map(String::as_str));
        let argv: &[Text] =
            words.map(|w| c_string(w).into_raw().cast_const()).collect::<Vec<_>>().leak();
        let (count, argv) = (argv.len() as c_int, argv.as_ptr());
        // SAFETY: `argv` holds `count` C strings that live for ever, as options point into them.
        unsafe {
            match &self.api.cxx {
                Some(cxx) => _ = (cxx.parse_flags)(count, argv, null(), 0, 0, 0, 0, 0),
                None => (self.api.c.LLVMParseCommandLineOptions)(count, argv, c"".as_ptr()),
            }
        }
    }

    pub fn default_triple(&self) -> String {
        // SAFETY: it returns a C string.
        unsafe { to_string((self.api.c.LLVMGetDefaultTargetTriple)()) }
    }

    pub fn normal_triple(&self, triple: &str) -> String {
        // SAFETY: it takes and returns a C string.
        unsafe { to_string((self.api.c.LLVMNormalizeTargetTriple)(c_string(triple).as_ptr())) }
    }

    pub fn target(&self, pipeline: &Pipeline, triple: String, level: u8) -> Result<Target, String> {
        let position = |choices: &[&str], choice: &Option<String>| {
            let choice = choice.as_deref().unwrap_or("default");
            let at = choices.iter().position(|&known| known == choice);
            at.map(|at| at as c_int)
                .ok_or(format!("'{choice}' is not one of {}", choices.join(", ")))
        };
        let mut cpu = pipeline.cpu.clone().unwrap_or_default();
        let mut features = String::new();
        if cpu == "native" {
            let c = &self.api.c;
            // SAFETY: both return a C string.
            (cpu, features) = unsafe {
                (to_string((c.LLVMGetHostCPUName)()), to_string((c.LLVMGetHostCPUFeatures)()))
            };
        }
        // As in llc, a feature without a sign is switched on.
        let asked = pipeline.features.as_deref().unwrap_or_default().to_lowercase();
        let features = features.split(',').chain(asked.split(',')).filter(|name| !name.is_empty());
        let signed = |name: &str| {
            if name.starts_with(['+', '-']) { name.into() } else { format!("+{name}") }
        };
        Ok(Target {
            triple,
            cpu,
            features: features.map(signed).collect::<Vec<String>>().join(","),
            level: level.min(3),
            relocation_model: position(RELOCATION_MODELS, &pipeline.relocation_model)?,
            code_model: position(CODE_MODELS, &pipeline.code_model)?,
        })
    }

    pub fn machine(&self, target: &Target) -> Result<Machine, String> {
        let c = &self.api.c;
        let [triple, cpu, features] =
            [&target.triple, &target.cpu, &target.features].map(|s| c_string(s));
        let (mut backend, mut message) = (null_mut(), null_mut());
        // SAFETY: the strings are copied, the numbers are within their enums, and each result is
        // checked before it is used.
        unsafe {
            if (c.LLVMGetTargetFromTriple)(triple.as_ptr(), &mut backend, &mut message) != 0 {
                return Err(to_string(message));
            }
            let raw = (c.LLVMCreateTargetMachine)(
                backend,
                triple.as_ptr(),
                cpu.as_ptr(),
                features.as_ptr(),
                target.level.into(),
                target.relocation_model,
                target.code_model,
            );
            if raw.is_null() {
                return Err(format!("there is no code generator for {}", target.triple));
            }
            (c.LLVMSetTargetMachineAsmVerbosity)(raw, 1);
            Ok(Machine { raw, layout: (c.LLVMCreateTargetDataLayout)(raw) })
        }
    }

    pub fn use_layout_of(&self, machine: Machine, module: Module) {
        // SAFETY: both are live, and the module copies the layout.
        unsafe { (self.api.c.LLVMSetModuleDataLayout)(module.raw, machine.layout) }
    }

    /// Fails only if LLVM cannot parse `passes`. `switches` gives `verify_each` and the like.
    pub fn run_passes(
        &self,
        module: Module,
        passes: &str,
        machine: Option<Machine>,
        switches: &Pipeline,
    ) -> Result<(), String> {
        let (c, machine) = (&self.api.c, machine.map_or(null_mut(), |machine| machine.raw));
        // SAFETY: every handle is live, the machine may be null, and an error is consumed once.
        unsafe {
            let options = (c.LLVMCreatePassBuilderOptions)();
            (c.LLVMPassBuilderOptionsSetVerifyEach)(options, switches.verify_each.into());
            (c.LLVMPassBuilderOptionsSetDebugLogging)(options, switches.debug_pass_manager.into());
            let error = (c.LLVMRunPasses)(module.raw, c_string(passes).as_ptr(), machine, options);
            if error.is_null() { Ok(()) } else { Err(to_string((c.LLVMGetErrorMessage)(error))) }
        }
    }

    pub fn schedule(&self, machine: Machine, emit: Emit, verify: bool) -> Result<Codegen, String> {
        let file_type = c_int::from(emit == Emit::Object);
        let Some(cxx) = &self.api.cxx else {
            return Ok(Codegen { machine, file_type, passes: None });
        };
        // SAFETY: the C handles are pointers to the C++ objects, whose bases are at offset 0.
        // The two optional pointers are null.
        unsafe {
            let passes = (self.api.c.LLVMCreatePassManager)();
            if (cxx.add_codegen_passes)(machine.raw, passes, self.stream, 0, file_type, !verify, 0)
            {
                return Err("the target cannot emit this type of file".into());
            }
            Ok(Codegen { machine, file_type, passes: Some(passes) })
        }
    }

    /// Sends what [`Self::generate`] and [`Self::print`] make to `file`, in place of what it holds,
    /// or else nowhere. A resident's last run may have sent it elsewhere.
    pub fn write_to(&mut self, file: Option<&File>) -> std::io::Result<()> {
        file.map(memory::empty).transpose()?;
        rustix::io::dup2(file.unwrap_or(&self.null), &mut self.sink)?;
        self.flush();
        Ok(())
    }

    /// The code is not all written before [`Self::close`].
    pub fn generate(&self, codegen: &Codegen, module: Module) {
        let c = &self.api.c;
        // SAFETY: every handle is live.
        unsafe {
            if let Some(passes) = codegen.passes {
                (c.LLVMRunPassManager)(passes, module.raw);
            } else {
                let (machine, path) = (codegen.machine.raw, self.sink_path());
                let (path, file_type) = (path.as_ptr(), codegen.file_type);
                (c.LLVMTargetMachineEmitToFile)(
                    machine,
                    module.raw,
                    path,
                    file_type,
                    &mut null_mut(),
                );
            }
        }
    }

    /// The module that it ran on must still be live.
    pub fn close(&self, codegen: Codegen) {
        if let Some(passes) = codegen.passes {
            // SAFETY: the passes are live, and nothing else refers to them.
            unsafe { (self.api.c.LLVMDisposePassManager)(passes) };
        }
        self.flush();
    }

    pub fn print(&self, module: Module, product: Product) {
        let (c, path, module) = (&self.api.c, self.sink_path(), module.raw);
        // SAFETY: the module and the stream are live, and the optional pointers are null.
        unsafe {
            match (&self.api.cxx, product) {
                (Some(cxx), Product::Bitcode) => {
                    (cxx.write_bitcode)(module, self.stream, true, 0, false, 0)
                }
                (Some(cxx), _) => {
                    (cxx.print)(module, self.stream, 0, product == Product::OrderedText, false)
                }
                (None, Product::Bitcode) => _ = (c.LLVMWriteBitcodeToFile)(module, path.as_ptr()),
                (None, _) => _ = (c.LLVMPrintModuleToFile)(module, path.as_ptr(), &mut null_mut()),
            }
        }
        self.flush();
    }

    fn sink_path(&self) -> CString {
        c_string(&format!("/proc/self/fd/{}", self.sink.as_raw_fd()))
    }
}
