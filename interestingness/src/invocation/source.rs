//! A job of clang's front end, on a candidate source.

use std::path::Path;

use super::Invocation;
use super::argument::lists;
use crate::{Format, PLACEHOLDER, Tool};

const ACTIONS: &str = "emit-obj S emit-llvm emit-llvm-bc emit-llvm-only emit-llvm-uselists \
    emit-codegen-only fsyntax-only E emit-pch emit-module-interface emit-reduced-module-interface";
/// How the flags begin that have done their work once the source is preprocessed.
const PREPROCESSOR: &str = "I D U MT MP include imacros internal- isystem iquote idirafter isysroot \
    iprefix iwithprefix cxx-isystem c-isystem sys-header-deps fmacro-prefix-map";
/// These name the user's file or folder, and only for the output's sake.
const PLACES: &str = "main-file-name fdebug-compilation-dir fcoverage-compilation-dir dumpdir \
    object-file-name fdebug-prefix-map fcoverage-prefix-map";
/// The driver's flags that write a file where the user says.
const DEPENDENCIES: [&str; 9] =
    ["MD", "MMD", "MF", "MJ", "MT", "MQ", "MP", "save-temps", "serialize-diagnostics"];

impl Invocation {
    /// Whether it is a `clang -cc1`.
    pub fn is_job(&self) -> bool {
        self.tool == Some(Tool::Cc1)
    }

    /// The job with a candidate in the place of its source, and no output.
    pub fn reading_source(&self, format: Format) -> Self {
        let job = self.writing(Path::new("/dev/null"));
        let mut job = job.retaining(|name| !name.is_empty() && !lists(PLACES, name));
        job.start.reads = Some(format);
        job.and([PLACEHOLDER])
    }

    /// The source of a job. An unknown flag may have been taken to have it as its value.
    pub fn job_source(&self) -> Option<&Path> {
        let last = || self.arguments.last()?.words().last().map(Path::new);
        self.inputs().last().or_else(last)
    }

    /// Makes a command find the headers that lie beside its source, though it is given a copy.
    pub fn including_from(&self, folder: &Path) -> Self {
        let mut command = self.with_arguments([]).and(["-iquote".as_ref(), folder]);
        command.arguments.extend(self.arguments.iter().cloned());
        command
    }

    /// The driver, leaving no file beside the user's and no preprocessed copy when it crashes.
    pub(crate) fn without_side_files(&self) -> Self {
        match self.tool {
            Some(Tool::Clang) => {
                let quiet = self.without(&DEPENDENCIES).retaining(|it| !it.starts_with("Wp,-M"));
                quiet.with("-fno-crash-diagnostics")
            }
            _ => self.writing(Path::new("/dev/null")),
        }
    }

    /// The job with another action, such as `-fsyntax-only`.
    pub fn doing(&self, action: &[&str]) -> Self {
        let mut job = self.with_arguments([]).and(action);
        let rest = self.retaining(|name| !lists(ACTIONS, name) && name != "disable-llvm-passes");
        job.arguments.extend(rest.arguments);
        job
    }

    /// The job up to the front end's IR.
    pub fn before_passes(&self) -> Self {
        self.doing(&["-emit-llvm", "-disable-llvm-passes"])
    }

    /// Whether a flag brings in text that the source does not ask for.
    pub fn forces_includes(&self) -> bool {
        self.has("include") || self.has("finclude-default-header")
    }

    /// The job for a source that is preprocessed already. A precompiled header is no such flag.
    pub fn without_preprocessor_flags(&self) -> Self {
        let is_done = |name: &str| PREPROCESSOR.split_whitespace().any(|it| name.starts_with(it));
        self.retaining(|name| !is_done(name) || name == "include-pch")
    }
}
