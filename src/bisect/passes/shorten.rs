//! Runs commands on a saved file, exactly as they will be printed, and shortens those that fail.

use std::path::{Path, PathBuf};

use interestingness::{Failure, Kind, Options, Run, Sink, Tool};
use reducers::minimize;

use super::compiler::Compiler;
use super::error::Result;
use super::finding::Reproducer;
use super::flags::{Flags, name, selects_passes};
use super::pipeline::{PassTree, without_parameters};
use super::session::{MAX_LOG_BYTES, Session};

/// What a reproducer has to show.
pub trait Goal {
    /// `one_pass` says that the command runs only the culprit, on valid IR.
    fn is_shown_by(&self, run: &Run, one_pass: bool) -> Result<bool>;

    /// Whether the fault is in what the compiler prints, so that a command must run to the end.
    fn needs_output(&self) -> bool {
        false
    }

    /// How many runs it takes before "it did not fail" is believed.
    fn tries(&self) -> usize {
        1
    }
}

pub struct Trial<'a> {
    pub session: &'a Session<'a>,
    pub goal: &'a dyn Goal,
    pub file: PathBuf,
    pub file_has_triple: bool,
}

impl<'a> Trial<'a> {
    pub fn new(session: &'a Session<'a>, goal: &'a dyn Goal, file: PathBuf, bytes: &[u8]) -> Self {
        Self { session, goal, file, file_has_triple: has_triple(bytes) }
    }

    /// The command with the fewest of its flags that still shows the failure. `needed` stay.
    pub fn shortest(
        &self,
        compiler: &Compiler,
        needed: &str,
        one_pass: bool,
    ) -> Result<Option<Reproducer>> {
        let compiler = self.presentable(compiler);
        let stays =
            |flag: &String| name(flag) == needed || is_fixed(name(flag), self.file_has_triple);
        let (fixed, optional): (Vec<_>, Vec<_>) = compiler.flags.0.iter().cloned().partition(stays);
        let attempt = |kept: &[String]| {
            self.run(&compiler.with_flags(Flags([kept, &fixed].concat())), one_pass)
        };
        // A dump carries its target, so most often no flag is needed, and that takes one run.
        if let Some(bare) = attempt(&[])? {
            return Ok(Some(bare));
        }
        if optional.is_empty() {
            return Ok(None);
        }
        let Some(mut best) = attempt(&optional)? else { return Ok(None) };
        minimize(optional, |kept| -> Result<bool> {
            let shorter = if kept.is_empty() { None } else { attempt(kept)? };
            Ok(shorter.map(|shorter| best = shorter).is_some())
        })?;
        Ok(Some(best))
    }

    /// The fewest passes of `pipeline` that still show the failure, and then the fewest flags.
    pub fn shortest_pipeline(
        &self,
        compiler: &Compiler,
        pipeline: &PassTree,
        culprit: Option<&str>,
    ) -> Result<Option<(Reproducer, Vec<String>)>> {
        let compiler = self.presentable(compiler);
        let passes = pipeline.passes();
        let running =
            |kept: &[usize]| compiler.with(&format!("-passes={}", pipeline.keeping(kept)));
        let fails = |kept: &[usize]| -> Result<bool> {
            let has_culprit = kept
                .iter()
                .any(|at| culprit.is_none_or(|name| without_parameters(passes[*at]) == name));
            Ok(has_culprit && self.run(&running(kept), false)?.is_some())
        };
        // Some releases print a class name for a pass that has no other.
        let all: Vec<_> =
            (0..passes.len()).filter(|at| !passes[*at].starts_with(char::is_uppercase)).collect();
        if !fails(&all)? {
            return Ok(None);
        }
        (self.session.progress)("one pass is not enough; shrinking the pipeline");
        let kept = minimize(all, fails)?;
        let names = kept.iter().map(|at| passes[*at].to_owned()).collect();
        Ok(self
            .shortest(&running(&kept), "", kept.len() == 1)?
            .map(|reproducer| (reproducer, names)))
    }

    fn presentable(&self, compiler: &Compiler) -> Compiler {
        match compiler.tool {
            _ if self.goal.needs_output() => compiler.printing(),
            Tool::Opt => compiler.without(&["S"]).with("-disable-output"),
            _ => compiler.clone(),
        }
    }

    fn options(&self) -> Options {
        Options { stdout: Sink::Capture(MAX_LOG_BYTES), ..self.session.options() }
    }

    fn run(&self, compiler: &Compiler, one_pass: bool) -> Result<Option<Reproducer>> {
        let output = if self.goal.needs_output() { "-" } else { "/dev/null" };
        let Some(command) = compiler.invocation(&as_argument(&self.file), output) else {
            return Ok(None);
        };
        for _ in 0..self.goal.tries() {
            let mut run = self.session.exec(&command, &self.options())?;
            if compiler.is_library() {
                run.ending = super::replay::ending_of(run.ending);
            }
            if self.goal.is_shown_by(&run, one_pass)? {
                return Ok(Some(Reproducer {
                    input: self.file.clone(),
                    command: command.argv,
                    test: compiler.test()?,
                    failure: Failure::of(&run).unwrap_or_else(|| Failure::of_kind(Kind::WrongCode)),
                    one_pass,
                    on_ir: None,
                }));
            }
        }
        Ok(None)
    }
}

/// The flags that are never dropped. Without a triple, the result would depend on the host.
pub fn is_fixed(name: &str, file_has_triple: bool) -> bool {
    selects_passes(name)
        || matches!(name, "disable-output" | "S")
        || (name == "mtriple" && !file_has_triple)
}

pub fn has_triple(module: &[u8]) -> bool {
    String::from_utf8_lossy(module)
        .lines()
        .any(|line| line.trim_start().starts_with("target triple"))
}

/// Keeps a file name from being read as a flag or a response file.
pub fn as_argument(file: &Path) -> PathBuf {
    let is_misleading = file.to_string_lossy().starts_with(['-', '@']);
    if is_misleading { Path::new(".").join(file) } else { file.to_owned() }
}
