//! The jobs of clang, and the opt and llc flags that stand for one.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use bstr::ByteSlice;

use super::argument::lists;
use super::{Argument, Invocation};
use crate::{Command, PLACEHOLDER, Tool};

const ACTIONS: [&str; 5] = ["emit-obj", "S", "emit-llvm", "emit-llvm-bc", "emit-codegen-only"];
/// Flags that write beside the output, or read what a program other than clang makes.
pub(super) const SIDE_FILES: &str = "dependency-file dependency-dot header-include-file \
    serialize-diagnostic-file diagnostic-log-file split-dwarf-output opt-record-file \
    stack-usage-file coverage-notes-file ftest-coverage stats-file ftime-trace fmodule-output \
    fthin-link-bitcode fcuda-include-gpubinary fembed-offload-object fcolor-diagnostics \
    module-dependency-dir fmodules-cache-path save-temps";
/// How the flags begin that have done their work once there is IR.
const FRONT_END: &str = "I D U MT include internal- isystem iquote isysroot resource-dir \
    main-file-name mlink- std fdebug-compilation-dir fcoverage-compilation-dir";
/// cc1 flags, and llc's for the same. The IR rarely needs more than the first four.
const BACKEND_FLAGS: [(&str, &str); 10] = [
    ("mrelocation-model", "relocation-model"),
    ("mcmodel", "code-model"),
    ("target-cpu", "mcpu"),
    ("target-feature", "mattr"),
    ("target-abi", "target-abi"),
    ("ffunction-sections", "function-sections"),
    ("fdata-sections", "data-sections"),
    ("femulated-tls", "emulated-tls"),
    ("exception-model", "exception-model"),
    ("split-dwarf-file", "split-dwarf-file"),
];

/// The values of `-fsanitize` that add passes, and those passes.
const SANITIZERS: [(&str, &str); 9] = [
    ("memory", "msan"),
    ("kernel-memory", "msan<kernel>"),
    ("address", "asan"),
    ("kernel-address", "asan<kernel>"),
    ("hwaddress", "hwasan"),
    ("kernel-hwaddress", "hwasan<kernel>"),
    ("thread", "tsan-module,function(tsan)"),
    ("dataflow", "dfsan"),
    ("local-bounds", "function(bounds-checking)"),
];

/// Whether a flag of this name may take the next word for a place to write.
pub(super) fn may_name_output(name: &str) -> bool {
    let last = name.rsplit('-').next().unwrap_or_default();
    lists("file path dir directory output dot", last) && !name.starts_with("fno-")
}

/// What the driver makes of `-fcrash-diagnostics-dir`.
fn names_crash_folder(argument: &Argument) -> bool {
    argument.name() == "mllvm"
        && argument.text().is_some_and(|it| it.starts_with("-crash-diagnostics-dir="))
}

impl Invocation {
    /// The `-cc1` commands in the output of `clang -###`, or in a crash script.
    pub fn cc1_jobs_in(text: &str) -> Vec<Self> {
        Self::cc1_jobs_in_bytes(text.as_bytes())
    }

    /// Like [`Self::cc1_jobs_in`], and keeps the bytes of a path that is not UTF-8.
    pub fn cc1_jobs_in_bytes(text: &[u8]) -> Vec<Self> {
        let lines = text.lines().filter(|line| line.trim_ascii_start().starts_with(b"\""));
        let jobs = lines
            .filter_map(shlex::bytes::split)
            .map(|words| Self::parse(&Command::new(words.into_iter().map(OsString::from_vec))));
        jobs.filter(|job| job.tool == Some(Tool::Cc1) && !job.is_wrapped()).collect()
    }

    /// Whether a job goes on from the front end to LLVM.
    pub fn makes_code(&self) -> bool {
        ACTIONS.iter().any(|action| self.has(action))
    }

    /// Such as `amdgcn-amd-amdhsa gfx90a`.
    pub fn job_target(&self) -> String {
        let parts = [self.value("triple"), self.value("target-cpu")];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// The job, writing `output` and nothing else. Modules are built in a folder beside it.
    pub fn writing(&self, output: &Path) -> Self {
        let is_side_file = |it: &Argument| lists(SIDE_FILES, it.name()) || names_crash_folder(it);
        let kept = self.arguments.iter().filter(|it| it.name() != "o" && !is_side_file(it));
        let job = self.with_arguments(kept.cloned());
        let mut job = job.and(["-o".as_ref(), output]);
        if self.has("fmodules-cache-path") && !output.starts_with("/dev") {
            job = job.and([format!("-fmodules-cache-path={}.modules", output.display())]);
        }
        job
    }

    /// Stops before the backend, and writes text with the order of uses that some bugs depend on.
    pub fn writing_ir(&self, output: &Path) -> Self {
        self.writing(output).without(&ACTIONS).and(["-emit-llvm", "-emit-llvm-uselists"])
    }

    /// The job with a candidate module in place of the source.
    pub fn reading_ir(&self) -> Self {
        let is_front_end = |name: &str| FRONT_END.split_whitespace().any(|it| name.starts_with(it));
        let job = self.writing(Path::new("/dev/null"));
        job.retaining(|name| !["", "x"].contains(&name) && !is_front_end(name)).and([
            "-x",
            "ir",
            PLACEHOLDER,
        ])
    }

    /// `0` to `3`, `s` or `z`, for clang or rustc.
    pub fn opt_level(&self) -> &str {
        let flag = self.arguments.iter().rfind(|it| lists("O Copt-level", it.name()));
        match flag.map(Argument::text) {
            None => "0",
            Some(None) if self.tool == Some(Tool::Rustc) => "3",
            Some(None | Some("g")) => "1",
            Some(Some(level @ ("0" | "1" | "2" | "s" | "z"))) => level,
            Some(Some(_)) => "3",
        }
    }

    /// llc has no level for size.
    pub(super) fn codegen_level(&self) -> String {
        format!("-O{}", if lists("s z", self.opt_level()) { "2" } else { self.opt_level() })
    }

    pub fn usual_pipeline(&self) -> String {
        let kind = match self.value("flto") {
            Some("thin") => "thinlto-pre-link",
            Some(_) => "lto-pre-link",
            None => "default",
        };
        format!("{kind}<O{}>", self.opt_level())
    }

    /// The usual pipeline and the job's sanitizers, for a clang that cannot print its own.
    pub fn sanitizing_pipeline(&self) -> Option<String> {
        let asked = self.values("fsanitize").flat_map(|it| it.split(','));
        let passes = asked.filter_map(|name| Some(SANITIZERS.iter().find(|it| it.0 == name)?.1));
        let passes = passes.collect::<Vec<_>>().join(",");
        let tracks = self.value("fsanitize-memory-track-origins").filter(|it| !it.is_empty());
        let passes = match tracks {
            Some(depth) if passes == "msan" => format!("msan<track-origins={depth}>"),
            _ => passes,
        };
        (!passes.is_empty()).then(|| format!("{},{passes}", self.usual_pipeline()))
    }

    /// What stands for the job's optimiser.
    pub fn job_as_opt(&self, passes: &str) -> Self {
        let plugins = Self::of(Tool::Opt, self.translated(&[("fpass-plugin", "load-pass-plugin")]));
        plugins.and([format!("-passes={passes}")]).and(self.llvm_flags())
    }

    /// What stands for the job's backend: the plain command, since the IR names its own CPU and
    /// features, and then the whole.
    pub fn job_as_llc(&self) -> [Self; 2] {
        let object = self.has("emit-obj").then_some("-filetype=obj");
        let common = Self::of(Tool::Llc, [self.codegen_level()]).and(object).and(self.llvm_flags());
        [&BACKEND_FLAGS[..4], &BACKEND_FLAGS].map(|table| common.and(self.translated(table)))
    }

    fn translated(&self, table: &[(&str, &str)]) -> Vec<String> {
        let translate = |flag: &Argument| {
            let (_, name) = table.iter().find(|(ours, _)| *ours == flag.name())?;
            Some(flag.text().map_or(format!("-{name}"), |value| format!("-{name}={value}")))
        };
        self.arguments.iter().filter_map(translate).collect()
    }
}
