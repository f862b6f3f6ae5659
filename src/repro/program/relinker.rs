//! Builds the program in other ways than the build did, and runs its test on each.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use interestingness::{Command, Options, Pool, Run, Sink};
use regex::bytes::{NoExpand, Regex};

use super::link::Substitutes;
use super::observe::Built;
use crate::bisection::range;
use crate::bugs::wrong_code::{Executable, Host, Unbuilt, WHOLE_OUTPUT, shell_command};
use crate::cli::check_interrupt;

/// A sound compile or link in a large build may well take minutes.
pub const BUILD_TIME: Duration = Duration::from_secs(600);

pub struct Relinker<'a> {
    pub pool: &'a Pool,
    pub built: Built,
    pub jobs: usize,
    pub program: &'a Path,
    /// The shell command that tests the program.
    pub test: &'a str,
    /// A test may well write a file in the project's folder, so one runs at a time.
    pub one_at_a_time: Mutex<()>,
}

/// The rest of the program, around one unit.
pub struct RestOfProgram<'a> {
    pub relinker: &'a Relinker<'a>,
    pub substitutes: Substitutes,
    pub unit: usize,
    /// The part of the unit that is not under suspicion.
    pub remainder: Option<PathBuf>,
}

impl Relinker<'_> {
    /// Compiles each of `units` again, with the flags that `flags` gives for it.
    pub fn recompile(
        &self,
        units: &[usize],
        flags: impl Fn(usize) -> Vec<String> + Sync,
    ) -> Result<Substitutes> {
        let folder = self.folder()?.keep();
        let compiled = range::each(self.jobs, units, |&unit| {
            let object = folder.join(format!("{unit}.o"));
            self.make("the compile", &self.built.units[unit].command(&flags(unit), &object))?;
            anyhow::Ok((unit, object))
        });
        Ok(compiled?.into_iter().collect())
    }

    pub fn link(&self, substitutes: &Substitutes, added: &[OsString]) -> Result<Executable> {
        let folder = self.folder()?;
        Ok(Executable {
            command: self.link_in(substitutes, added, folder.path())?,
            _folder: folder,
        })
    }

    fn link_in(
        &self,
        substitutes: &Substitutes,
        added: &[OsString],
        folder: &Path,
    ) -> Result<Command> {
        let program = folder.join(self.program.file_name().unwrap_or_default());
        for command in self.built.link.commands(substitutes, added, &program) {
            self.make("the link", &command)?;
        }
        Ok(shell_command(self.test, &program))
    }

    /// Links the program and tests it.
    pub fn try_with(&self, substitutes: &Substitutes, limit: Duration) -> Result<Run> {
        self.test(&self.link(substitutes, &[])?.command, limit)
    }

    pub fn test(&self, command: &Command, limit: Duration) -> Result<Run> {
        let (options, stdout) = (Options::timeout(limit), Sink::Capture(WHOLE_OUTPUT));
        self.run(command, &Options { stdout, dump_on_timeout: false, local: true, ..options })
    }

    fn run(&self, command: &Command, options: &Options) -> Result<Run> {
        let _alone = self.one_at_a_time.lock().unwrap_or_else(PoisonError::into_inner);
        let mut run = self.pool.exec(command, options)?;
        check_interrupt()?;
        // Each build has a path of its own, which a program may print.
        let path = command.argv.last().map(|it| regex::escape(&it.to_string_lossy()));
        let (path, own) = (Regex::new(&path.unwrap_or_default())?, self.program.as_os_str());
        run.stdout = path.replace_all(&run.stdout, NoExpand(own.as_bytes())).into_owned();
        Ok(run)
    }

    fn make(&self, step: &'static str, command: &Command) -> Result<()> {
        let run =
            self.pool.exec(command, &Options { local: true, ..Options::timeout(BUILD_TIME) })?;
        check_interrupt()?;
        ensure!(run.success(), Unbuilt { step, run: run.into() });
        Ok(())
    }

    pub fn folder(&self) -> Result<tempfile::TempDir> {
        tempfile::tempdir_in(self.pool.temp_dir()).context("cannot make a temporary folder")
    }
}

impl Host for RestOfProgram<'_> {
    fn link(&self, object: &Path, sources: &[OsString], folder: &Path) -> Result<Command> {
        let (mut substitutes, mut added) = (self.substitutes.clone(), Vec::new());
        for source in sources {
            let output = folder.join(format!(".{}.o", added.len())).into_os_string();
            let words = [
                "cc".into(),
                "-c".into(),
                "-fPIE".into(),
                source.clone(),
                "-o".into(),
                output.clone(),
            ];
            self.relinker.make("cc", &Command::new(words))?;
            added.push(output);
        }
        // It goes first, so that its inline functions are the ones that the linker keeps.
        added.extend(self.remainder.as_ref().map(|_| object.into()));
        substitutes.insert(self.unit, self.remainder.clone().unwrap_or(object.to_owned()));
        self.relinker.link_in(&substitutes, &added, folder)
    }

    fn run(&self, command: &Command, options: &Options) -> Result<Run> {
        self.relinker.run(command, options)
    }
}
