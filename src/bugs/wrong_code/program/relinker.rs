//! Builds the program in other ways than the build did, and runs its test on each.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bstr::ByteSlice;
use interestingness::{Command, Options, Run, Sink};

use crate::bugs::wrong_code::build::{Executable, Host, Made, made};
use crate::case::{Built, Context, Substitutes, WHOLE_OUTPUT, shell_command};
use crate::parallel::each;
use crate::trouble::{Result, Trouble};

/// A sound compile or link in a large build may well take minutes.
pub const BUILD_TIME: Duration = Duration::from_secs(600);

pub struct Relinker {
    pub cx: Context,
    pub built: Built,

    pub program: PathBuf,
    /// The shell command that tests the program.
    pub test: String,
    /// A test may well write a file in the project's folder, so one runs at a time.
    pub one_at_a_time: Mutex<()>,
}

/// The rest of the program, around one unit.
#[derive(Clone)]
pub struct RestOfProgram {
    pub relinker: Arc<Relinker>,
    pub substitutes: Substitutes,
    pub unit: usize,
    /// The part of the unit that is not under suspicion.
    pub remainder: Option<PathBuf>,
}

impl Relinker {
    /// Compiles each of `units` again, with the flags that `flags` gives for it.
    pub fn recompile(
        &self,
        units: &[usize],
        flags: impl Fn(usize) -> Vec<String> + Sync,
    ) -> Made<Substitutes> {
        let folder = self.cx.temp_folder()?.keep();
        let compiled = each(self.cx.jobs, units, |&unit| {
            let object = folder.join(format!("{unit}.o"));
            let made =
                self.make("the compile", &self.built.units[unit].command(&flags(unit), &object))?;
            Ok::<_, Trouble>(made.map(|_| (unit, object)))
        });
        Ok(compiled?.into_iter().collect())
    }

    pub fn link(&self, substitutes: &Substitutes, added: &[OsString]) -> Made<Executable> {
        let folder = self.cx.temp_folder()?;
        let command = established!(self.link_in(substitutes, added, folder.path()));
        Ok(Ok(Executable { command, _folder: folder }))
    }

    fn link_in(
        &self,
        substitutes: &Substitutes,
        added: &[OsString],
        folder: &Path,
    ) -> Made<Command> {
        let program = folder.join(self.program.file_name().unwrap_or_default());
        for command in self.built.link.commands(substitutes, added, &program) {
            established!(self.make("the link", &command));
        }
        Ok(Ok(shell_command(&self.test, &program)))
    }

    pub fn test(&self, command: &Command, limit: Duration) -> Result<Run> {
        let (options, stdout) = (Options::timeout(limit), Sink::Capture(WHOLE_OUTPUT));
        self.run(command, &Options { stdout, dump_on_timeout: false, ..options })
    }

    fn run(&self, command: &Command, options: &Options) -> Result<Run> {
        let _alone = self.one_at_a_time.lock().unwrap_or_else(PoisonError::into_inner);
        let mut run = self.cx.exec(command, options)?;
        // Each build has a path of its own, which a program may print.
        if let Some(path) = command.argv.last() {
            for stream in [&mut run.stdout, &mut run.stderr] {
                *stream = stream.replace(path.as_bytes(), self.program.as_os_str().as_bytes());
            }
        }
        Ok(run)
    }

    fn make(&self, step: &'static str, command: &Command) -> Made<Run> {
        made(step, self.cx.exec(command, &Options::timeout(BUILD_TIME))?)
    }
}

impl Host for RestOfProgram {
    fn link(&self, object: &Path, sources: &[OsString], folder: &Path) -> Made<Command> {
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
            established!(self.relinker.make("cc", &Command::new(words)));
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
