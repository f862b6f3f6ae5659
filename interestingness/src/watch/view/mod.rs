//! Runs a project's test in a private view of its tree, in which some files are others.
//!
//! Our own executable, called by the name [`VIEWER`], makes the view and runs the test in it. The
//! tree itself is never written, so there is nothing to restore after a kill. The view is an
//! `overlay` where the system allows one, and otherwise a `copy` to which paths are redirected.

mod calls;
mod copy;
mod follow;
mod log;
mod overlay;

use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ptrace;
use crate::protocol::Spawn;
use crate::{Command, Ending, Error, Pool, Result, Run};
use copy::TreeCopy;
pub use log::{TestLog, TestProcess};

const VIEWER: &str = "llwhittle-view";
/// As a shell exits when it cannot start a program.
const CANNOT_START: i32 = 126;
const NOT_FOUND: i32 = 127;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {
    /// The folders that are private. They are canonical, and none lies within another.
    pub roots: Vec<PathBuf>,
    /// Holds the copy, from one run to the next. There is none for an overlay.
    pub copy: Option<PathBuf>,
    /// Each file of the tree that is replaced, and the one that replaces it.
    pub swaps: Vec<(PathBuf, PathBuf)>,
    pub logging: Option<Logging>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Logging {
    /// For [`TestLog::read`].
    pub file: PathBuf,
    /// Ends the run when it starts to compile or link.
    pub stops_at_build: bool,
    /// The CPU time after which any one process hangs, which ends the run with SIGXCPU. One that
    /// only waits ends with SIGALRM.
    pub process_limit: Duration,
}

#[derive(Serialize, Deserialize)]
struct Plan {
    view: View,
    test: Spawn,
    /// The pool's folder is written for real, even if it lies in the tree.
    own: PathBuf,
}

impl Pool {
    /// A command that runs `test` in `view`, as often as wanted. It needs a file in `folder`.
    pub fn in_view(&self, view: &View, test: &Command, folder: &Path) -> Result<Command> {
        let cwd = std::path::absolute(test.cwd.as_deref().unwrap_or(".".as_ref()));
        let cwd = cwd.map_err(Error::io("find the current folder"))?.into();
        let test = Spawn { argv: test.argv.clone(), cwd, env: test.env.clone(), stdin: None };
        let plan = Plan { view: view.clone(), test, own: self.temp_dir().into() };
        let file = folder.join(".view");
        let bytes = postcard::to_stdvec(&plan).map_err(io::Error::other);
        bytes.and_then(|it| fs::write(&file, it)).map_err(Error::io("describe the test's view"))?;
        Ok(Command::new([self.own_program_as(VIEWER)?, file]))
    }
}

impl Run {
    /// Why the view could not be made, in which case the run says nothing of the test.
    pub fn trouble_with_view(&self) -> Option<String> {
        let said = String::from_utf8_lossy(&self.stderr);
        let (_, why) = said.split_once(&format!("{VIEWER}: "))?;
        (self.ending == Ending::Exit(CANNOT_START)).then(|| why.trim_end().into())
    }
}

/// Never returns if this process was started as the viewer.
pub(crate) fn serve_if_viewer() {
    let mut words = std::env::args_os();
    if words.next().is_some_and(|name| Path::new(&name).ends_with(VIEWER)) {
        let plan = PathBuf::from(words.next().unwrap_or_default());
        let Err(error) = serve(&plan, words.next().is_some());
        drop(writeln!(io::stderr(), "{VIEWER}: {error}"));
        crate::worker::exit(CANNOT_START);
    }
}

/// A filter stops no call until the tracer is ready, so one that `is_traced` sets its own.
fn serve(file: &Path, is_traced: bool) -> io::Result<Infallible> {
    let Plan { view, test, own } =
        postcard::from_bytes(&fs::read(file)?).map_err(io::Error::other)?;
    if is_traced {
        ptrace::set_filter(&calls::filter(view.copy.is_some()))?;
        become_test(test, [("LSAN_OPTIONS", super::without_leak_check())]);
    }
    let View { roots, copy, swaps, logging } = view;
    let copy = copy.map(|folder| TreeCopy { folder, roots: roots.clone(), own: own.clone() });
    match &copy {
        Some(copy) => copy.refresh(swaps.iter().map(|(place, _)| &**place))?,
        None => overlay::mount(&roots, &own)?,
    }
    for (place, file) in &swaps {
        let is_private = roots.iter().any(|it| place.starts_with(it)) && !place.starts_with(&own);
        let seen = copy.as_ref().map_or(Some(place.clone()), |it| it.redirect(place));
        let seen = seen.filter(|_| is_private).ok_or(io::Error::other("it is not in the view"));
        seen.and_then(|it| swap(&it, file)).map_err(about(place))?;
    }
    if copy.is_none() && logging.is_none() {
        become_test(test, []);
    }
    let mut first = std::process::Command::new("/proc/self/exe");
    first.arg0(VIEWER).arg(file).arg("traced");
    follow::run(first, copy.as_ref(), logging.as_ref())
}

fn become_test<const N: usize>(test: Spawn, env: [(&str, OsString); N]) -> ! {
    let program = test.argv.first().cloned().unwrap_or_default();
    let mut command = std::process::Command::new(&program);
    command.args(test.argv.iter().skip(1)).envs(test.env).envs(env).current_dir(test.cwd);
    let error = command.exec();
    drop(writeln!(io::stderr(), "{}: {error}", program.display()));
    crate::worker::exit(NOT_FOUND)
}

/// The file keeps its time, so that make and cargo take it for up to date.
fn swap(place: &Path, file: &Path) -> io::Result<()> {
    let old = place.metadata()?;
    fs::remove_file(place)?;
    fs::copy(file, place)?;
    File::open(place)?.set_modified(old.modified()?)?;
    fs::set_permissions(place, old.permissions())
}

fn about(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
