//! What the user asks for, as plain values.

use std::ffi::OsString;
use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use interestingness::{Command, Invocation, Pipeline, Test, Toolchain};
use regex::bytes::Regex;

use super::slower::Comparison;

/// A test that is longer than this is a program, which may have gigabytes.
const LONGEST_SCRIPT: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Naming {
    pub way: Way,
    /// What `--llvm` says.
    pub llvm: Option<OsString>,
}

/// The four ways to name a failure.
#[derive(Clone, Debug)]
pub enum Way {
    Script(Command),
    Command(Command),
    InProcess(Pipeline),
    /// Look for one, for this target and these flags.
    Search(Pipeline),
}

/// How to make and judge the first run.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub timeout: Option<Duration>,
    pub pattern: Option<Regex>,
    pub comparison: Option<Comparison>,
    pub no_verify: bool,
    /// Runs any flag that a RUN line or a crash script asks for.
    pub trusts_input: bool,
    /// Lets a compiler that hangs run for half as long again, to see if it outlasts that margin.
    pub check_margin: bool,
    /// [`super::Subject::trial run`] will be asked for, so it may as well verify the input.
    pub wants_trial_run: bool,
    /// A second core may make a trial run while the script runs.
    pub has_spare_job: bool,
    pub symbolize: bool,
    /// How often to try a test that fails only sometimes. It is tried at least once.
    pub attempts: usize,
    /// What llc needs to verify MIR for a script.
    pub mir_flags: Vec<String>,
}

/// Hears what is being done.
pub trait Progress: Copy {
    fn note(self, message: impl Display);
    /// For those who ask to hear each step.
    fn detail(self, message: impl Display);
    fn warn(self, message: impl Display);
    /// Shows a clock while `work` lasts.
    fn timed<T>(self, work: impl FnOnce() -> T) -> T;
}

impl Naming {
    /// The script or command, as it was written.
    pub fn test(&self, input: &Path) -> Option<Test> {
        match &self.way {
            Way::Script(script) => Some(Test::Script(script.clone())),
            Way::Command(command) => Some(Test::command(command.clone(), input)),
            Way::InProcess(_) | Way::Search(_) => None,
        }
    }

    /// The files besides `input` that the command, or the text of the script, mentions.
    pub fn files_read(&self, input: &Path) -> Vec<PathBuf> {
        let (Way::Script(command) | Way::Command(command)) = &self.way else { return Vec::new() };
        let mut files = [Invocation::parse(command), Invocation::read(command)]
            .map(|it| it.named_files())
            .concat();
        if matches!(self.way, Way::Script(_))
            && let Ok(script) = File::open(command.program())
        {
            let script = BufReader::new(script.take(LONGEST_SCRIPT));
            let code =
                script.lines().map_while(Result::ok).filter(|it| !it.trim_start().starts_with('#'));
            // A script may well look at the result so far, under its usual name.
            let is_result = |path: &PathBuf| path.file_stem().is_some_and(|it| it == "reduced");
            let mentioned = Invocation::parse(&Command::new(code)).named_files();
            files.extend(mentioned.into_iter().filter(|it| !is_result(it)));
        }
        files.retain(|it| {
            !input.is_file() || !same_file::is_same_file(it, input).is_ok_and(|is_same| is_same)
        });
        files
    }

    pub fn toolchain(&self) -> interestingness::Result<Option<Toolchain>> {
        self.llvm.as_deref().map(Toolchain::find).transpose()
    }
}
