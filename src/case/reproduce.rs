//! A case as a command that can be typed.

use std::ffi::OsString;
use std::path::Path;

use interestingness::{Command, Pipeline, Test, Toolchain, as_argument, quote};

use super::Case;

impl Case {
    /// A command that runs the test on `file`.
    pub fn command_for(&self, file: &Path) -> Vec<OsString> {
        let file = &as_argument(file);
        match &self.test {
            Test::Script(script) => script.argv.iter().cloned().chain([file.into()]).collect(),
            Test::Command(command) => command.argv_for(file),
            Test::InProcess(toolchain, pipeline) => as_command(toolchain, pipeline)
                .map(|command| command.argv_for(file))
                .or_else(|| as_pipe(toolchain, pipeline, file))
                .unwrap_or_else(|| as_own_command(toolchain, pipeline, file)),
        }
    }

    /// The test, for a message.
    pub fn describe(&self) -> String {
        match &self.test {
            Test::Script(script) => format!("`{}`", quote(&script.argv)),
            Test::Command(command) => format!("`{}`", quote(&command.argv_for(&self.input.path))),
            Test::InProcess(toolchain, pipeline) => {
                let steps = [pipeline.passes.as_deref(), pipeline.codegen.map(|_| "codegen")];
                let steps: Vec<_> = steps.into_iter().flatten().collect();
                format!("{} on {toolchain}", steps.join(" and then "))
            }
        }
    }
}

fn as_pipe(toolchain: &Toolchain, pipeline: &Pipeline, file: &Path) -> Option<Vec<OsString>> {
    let stages = pipeline.invocations().into_iter().map(|stage| {
        Some(quote(&stage.with_program(toolchain.tool(&stage.plain_name())?).command().argv))
    });
    let [opt, llc] = &stages.collect::<Option<Vec<_>>>()?[..] else { return None };
    let script = format!("{opt} \"$0\" | {llc} -o /dev/null");
    Some(vec!["sh".into(), "-c".into(), script.into(), file.into()])
}

/// For a toolchain with no opt or llc, such as rustc's.
fn as_own_command(toolchain: &Toolchain, pipeline: &Pipeline, file: &Path) -> Vec<OsString> {
    let llvm = if toolchain.is_rustc() { Path::new("rustc") } else { toolchain.root() };
    let start = vec!["bisect-pass".into(), file.into(), "--llvm".into(), llvm.into()];
    if let [only] = &pipeline.invocations()[..] {
        return [start, vec!["--replay".into(), "--".into()], only.command().argv].concat();
    }
    let level = pipeline.opt_level.map(|level| level.to_string());
    let valued = [
        ("passes", &pipeline.passes),
        ("mtriple", &pipeline.triple),
        ("mcpu", &pipeline.cpu),
        ("mattr", &pipeline.features),
        ("opt-level", &level),
    ];
    let flags = valued
        .into_iter()
        .filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?)))
        .chain(["--codegen".to_owned()])
        .chain(pipeline.llvm_args.iter().map(|flag| format!("--llvm-arg={flag}")));
    start.into_iter().chain(flags.map(OsString::from)).collect()
}

/// The one opt or llc command that does all of `pipeline`, if there is one.
pub fn as_command(toolchain: &Toolchain, pipeline: &Pipeline) -> Option<Command> {
    let [only] = &pipeline.invocations()[..] else { return None };
    Some(only.on_candidate_quietly().with_program(toolchain.tool(&only.plain_name())?).command())
}
