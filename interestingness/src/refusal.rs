//! Whether LLVM refused a command, which then has found no bug in its input.

use crate::{
    Error, Failure, Format, Kind, Options, Oracle, Pool, Result, Run, Test, Toolchain, triple_of,
};

/// What the tools say of a command line that they cannot follow. Some say it only once they reach
/// a function or a loop, which an empty module does not have.
const USAGE_ERRORS: [&str; 20] = [
    "Unknown command line argument",
    "Too many positional arguments",
    " option: ",
    "unknown pass name",
    " pass '",
    "invalid pipeline",
    "syntax for the new pass manager is not supported",
    "unable to get target",
    "invalid target",
    "is not registered",
    "unknown argument",
    "Could not open input file",
    "error while loading shared libraries",
    "requires MemorySSA",
    "run-pass is for .mir file only",
    "Cannot stop compilation after pass that is not run",
    "Must use fast (default) register allocator",
    "target-specific codegen-only pass",
    "Failed to load passes from",
    "unknown target CPU",
];
/// What they say of a part of the job that they leave out, before they go on.
const IGNORED: [&str; 8] = [
    "is not a recognized processor",
    "is not a recognized feature",
    "-load request ignored",
    "Request ignored",
    "is not a registered counter",
    "failed to create target machine",
    "ignoring invalid debug info",
    "ignoring debug info with an invalid version",
];

/// A usage error is the first thing that a tool says, or follows one warning.
pub fn is_usage_error(run: &Run) -> bool {
    let printed = String::from_utf8_lossy(&run.stderr);
    let is_trace = |line: &&str| line.contains("Running pass") || line.contains("Executing Pass");
    let mut first = printed.lines().filter(|line| !is_trace(line)).take(2);
    // Older releases abort where newer ones exit.
    let may_be = |it: Failure| it.kind == Kind::Error || it.message.is_some() && it.pass.is_none();
    Failure::of(run).is_some_and(may_be)
        && first.any(|line| {
            !line.contains("warning: ") && USAGE_ERRORS.iter().any(|usage| line.contains(usage))
        })
}

/// The line in which LLVM says that it left out a part of its job.
pub fn ignored_request(run: &Run) -> Option<String> {
    let printed = String::from_utf8_lossy(&run.stderr);
    let line = printed.lines().find(|line| IGNORED.iter().any(|it| line.contains(it)))?;
    Some(line.trim().to_owned())
}

impl Pool {
    /// Whether `run`, of `test` on `input`, failed because of the command and not of the input:
    /// it fails in the same way on an empty module for the same target. `toolchain` converts
    /// bitcode, and `options` are those of `run`.
    pub fn is_refusal(
        &self,
        test: &Test,
        (input, toolchain): (&[u8], Option<&Toolchain>),
        (run, oracle): (&Run, &Oracle),
        options: &Options,
    ) -> Result<bool> {
        let Some(failure) = Failure::of(run).filter(|_| !test.is_script()) else {
            return Ok(false);
        };
        // No dump of MLIR's names a pass, and a pass may well crash on an empty module.
        let is_mlirs_crash = failure.kind == Kind::Crash && test.format_of(input).is_mlir();
        if is_mlirs_crash || !matches!(failure.kind, Kind::Error | Kind::Crash) {
            return Ok(false);
        }
        // A mistyped processor is replaced by one that may not be able to run the module.
        let cpu = test.invocation().and_then(|it| it.value("mcpu").map(|cpu| format!("'{cpu}' ")));
        let is_mistyped = |line: String| cpu.is_some_and(|cpu| line.starts_with(&cpu));
        if is_usage_error(run) || ignored_request(run).is_some_and(is_mistyped) {
            return Ok(true);
        }
        // A pass may really die on any module, and an empty one has no function to name.
        if failure.pass.is_some()
            || failure.function.is_some()
            || failure.frames.iter().any(|it| it.contains("Pass::run"))
        {
            return Ok(false);
        }
        let Some(empty) = self.empty_like(test, input, toolchain, "")? else { return Ok(false) };
        let options = Options { verify_with: None, observe: false, ..options.clone() };
        let on_empty = self.run(test, &empty, &options)?;
        // A command that ends in `grep` fails on anything, and only the pattern tells its runs apart.
        let matches_alike = oracle.is_shown_by(run) == oracle.is_shown_by(&on_empty);
        Ok(matches_alike && Oracle::Signature(failure).is_shown_by(&on_empty))
    }

    /// A module in the format of `input` that has only its target, and `code`.
    pub(crate) fn empty_like(
        &self,
        test: &Test,
        input: &[u8],
        toolchain: Option<&Toolchain>,
        code: &str,
    ) -> Result<Option<Vec<u8>>> {
        let target = |text: &[u8]| {
            let mut lines = text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
            let layout = lines.find(|line| line.starts_with(b"target datalayout"));
            let triple = triple_of(text).map(|it| format!("target triple = \"{it}\""));
            let layout = String::from_utf8_lossy(layout.unwrap_or_default());
            format!("  ; empty\n  {layout}\n  {}\n{code}", triple.unwrap_or_default())
        };
        Ok(Some(match (test.format_of(input), toolchain) {
            (Format::Text, _) => target(input).into_bytes(),
            (Format::Mir, _) => format!("--- |\n{}...\n", target(input)).into_bytes(),
            (Format::Bitcode, Some(llvm)) => {
                let text = self.to_text(llvm, input);
                match text.and_then(|text| self.to_bitcode(llvm, target(&text).as_bytes())) {
                    Err(Error::Llvm(_) | Error::NoLlvm(_)) => return Ok(None),
                    bitcode => bitcode?,
                }
            }
            (Format::Bitcode, None) => return Ok(None),
            (Format::Mlir | Format::MlirBytecode | Format::Source(_), _) => Vec::new(),
        }))
    }
}
