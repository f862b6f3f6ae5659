//! Runs of scripts and commands, each with a scratch folder of its own.

use std::ffi::OsString;
use std::io::ErrorKind::{IsADirectory, NotFound};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::protocol::{Job, Spawn, Task};
use crate::{
    Checker, Command, Ending, Error, Format, Invocation, Options, Pool, Rejection, Result, Run,
    Validity, launcher, rejection,
};

/// The name under which a test sees the candidate, before its extension.
pub(crate) const CANDIDATE: &str = "candidate";

impl Pool {
    /// Runs `command` as it stands, apart from `options.flags`.
    pub fn exec(&self, command: &Command, options: &Options) -> Result<Run> {
        let command = Invocation::parse(command).with_llvm_flags(&options.flags).command();
        self.spawn(command, None, &self.scratch()?, options)
    }

    /// Whether every run of this pool is cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.settings.cancel.is_cancelled()
    }

    pub(crate) fn run_script(
        &self,
        script: &Command,
        candidate: &[u8],
        options: &Options,
    ) -> Result<Run> {
        self.test_file(candidate, script.format_of(candidate), options, |scratch, file| {
            let mut script = script.clone();
            script.argv.push(file.into());
            self.spawn(script, None, scratch, options)
        })
    }

    pub(crate) fn run_command(
        &self,
        command: &Command,
        candidate: &[u8],
        options: &Options,
    ) -> Result<Run> {
        self.test_file(candidate, command.format_of(candidate), options, |scratch, file| {
            let mut invocation = Invocation::parse(command).with_llvm_flags(&options.flags);
            let output = invocation.redirect_output(scratch.path(), options.want_output);
            let mut command = invocation.command();
            command.argv = command.argv_for(file);
            let mut run = self.spawn(command, None, scratch, options)?;
            if options.want_output {
                run.output = output.map_or(Ok(None), |path| read_output(&path))?;
            }
            Ok(run)
        })
    }

    /// Runs an LLVM tool on this machine, from stdin to an `-o` that becomes [`Run::output`].
    /// No temporary path gets into the module as its name.
    pub(crate) fn filter(&self, mut tool: Command, input: &[u8], options: &Options) -> Result<Run> {
        let scratch = self.scratch()?;
        let file = write_candidate(&scratch, input, tool.format_of(input))?;
        let output = scratch.path().join("output");
        tool.argv.extend(["-o".into(), output.clone().into()]);
        tool.argv.extend(options.flags.iter().map(Into::into));
        let options = Options { local: true, ..options.clone() };
        let run = self.spawn(tool, Some(file), &scratch, &options)?;
        Ok(Run { output: read_output(&output)?, ..run })
    }

    /// Runs a script's checker on what its compiler printed in-process.
    pub fn check(&self, checker: &Checker, compiled: &Run, options: &Options) -> Result<Run> {
        let scratch = self.scratch()?;
        let file = write_candidate(&scratch, &checker.input(compiled), Format::Text)?;
        self.spawn(checker.command.clone(), Some(file), &scratch, options)
    }

    fn test_file(
        &self,
        candidate: &[u8],
        format: Format,
        options: &Options,
        test: impl FnOnce(&TempDir, &Path) -> Result<Run>,
    ) -> Result<Run> {
        let mut validity = Validity::Unknown;
        let verifier =
            options.verify_with.as_ref().filter(|_| !options.skip_verify && format.is_llvm());
        if verifier.is_some() && options.is_verified {
            validity = Validity::Valid;
        } else if let Some(toolchain) = verifier {
            // The test's limits may be an early cut, which is no measure of the verifier's work.
            let unhurried = Options {
                cancel: options.cancel.clone(),
                forked: true,
                mir_flags: options.mir_flags.clone(),
                allow_broken_debug_info: options.allow_broken_debug_info,
                ..Options::default()
            };
            validity = self.verify(toolchain, candidate, &unhurried)?;
        }
        if let Validity::Invalid(rejection) = validity {
            return Ok(Run::ended(Ending::Invalid(rejection)));
        }
        let scratch = self.scratch()?;
        let file = write_candidate(&scratch, candidate, format)?;
        let mut run = test(&scratch, &file)?;
        run.observed.iter_mut().for_each(|seen| seen.mark_candidate(|path| path == file));
        if run.ending.is_own()
            && !options.skip_verify
            && format.is_llvm()
            && let Some(rejection) = late_rejection(&run.stderr, &file, &validity)
            && !(rejection.debug_info_only && options.allow_broken_debug_info)
        {
            run.ending = Ending::Invalid(rejection);
        }
        Ok(run)
    }

    fn spawn(
        &self,
        command: Command,
        stdin: Option<PathBuf>,
        scratch: &TempDir,
        options: &Options,
    ) -> Result<Run> {
        self.compilers.note_command(&Invocation::parse(&command));
        self.compilers.vouch(self.start(command, stdin, scratch, options))
    }

    fn start(
        &self,
        command: Command,
        stdin: Option<PathBuf>,
        scratch: &TempDir,
        options: &Options,
    ) -> Result<Run> {
        if !options.local && !self.settings.launcher.is_empty() {
            return launcher::launch(
                self,
                command,
                Options { flags: Vec::new(), ..options.clone() },
            );
        }
        let watch = self.watch(options);
        // A script that is killed cannot remove what it made with mktemp.
        let mut env: Vec<(OsString, OsString)> = vec![("TMPDIR".into(), scratch.path().into())];
        if !watch.symbolize {
            env.push(("LLVM_DISABLE_SYMBOLIZATION".into(), "1".into()));
        }
        env.extend(command.env.into_iter().chain(options.env.iter().cloned()));
        let cwd = std::path::absolute(command.cwd.as_deref().unwrap_or(Path::new(".")))
            .map_err(Error::io("find the current folder"))?;
        let spawn =
            Spawn { argv: command.argv, cwd: cwd.into(), env, stdin: stdin.map(Into::into) };
        if options.forked {
            return self.fork(spawn, scratch.path(), watch, options.cancel.as_ref());
        }
        self.submit(&Job { task: Task::Spawn(spawn), watch }, &[], options.cancel.as_ref())
    }

    fn scratch(&self) -> Result<TempDir> {
        let folder = tempfile::Builder::new().prefix("run-").tempdir_in(self.temp_dir());
        folder.map_err(Error::io("make a temporary folder"))
    }
}

/// LLVM's refusal of the candidate in a test's output. Once our verifier has passed the candidate,
/// a refusal that does not name it is about something that the test made from it.
fn late_rejection(stderr: &[u8], file: &Path, validity: &Validity) -> Option<Rejection> {
    let found = rejection(stderr)?;
    let name = file.file_name()?.to_string_lossy();
    let is_about_candidate = match &found.file {
        Some(named) => named.ends_with(&*name),
        None => *validity != Validity::Valid,
    };
    is_about_candidate.then_some(found)
}

/// `None` if the run wrote no such file.
fn read_output(file: &Path) -> Result<Option<Vec<u8>>> {
    match std::fs::read(file) {
        Ok(output) => Ok(Some(output)),
        Err(error) if matches!(error.kind(), NotFound | IsADirectory) => Ok(None),
        Err(source) => Err(Error::Io { action: format!("read {}", file.display()), source }),
    }
}

fn write_candidate(scratch: &TempDir, candidate: &[u8], format: Format) -> Result<PathBuf> {
    let file = scratch.path().join(CANDIDATE).with_extension(format.extension());
    match std::fs::write(&file, candidate) {
        Ok(()) => Ok(file),
        Err(source) => Err(Error::Io { action: format!("write {}", file.display()), source }),
    }
}
