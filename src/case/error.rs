//! The errors that a caller tells from others.

use std::path::PathBuf;

use interestingness::{Failure, Kind, Run, ignored_request};

/// The input does not show a failure: exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct DoesNotFail(pub String);

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// What the compiler said of a command line that it cannot follow.
#[derive(Debug, thiserror::Error)]
#[error("the command itself is refused, whatever the input:\n{0}")]
pub struct Refused(pub String);

impl Refused {
    pub fn of(run: &Run) -> Self {
        let silent = || format!("  it prints nothing, and ends with {}", run.ending);
        // A stack dump would push the cause out of an excerpt.
        let said = Failure::of(run).filter(|it| it.kind == Kind::Crash).and_then(|it| it.message);
        let said = said.map_or_else(|| run.excerpt(), |message| format!("  {message}"));
        let warning = ignored_request(run).filter(|it| !said.contains(it));
        let said = warning.map_or(said.clone(), |it| format!("  {it}\n{said}"));
        Self(Some(said).filter(|it| !it.is_empty()).unwrap_or_else(silent))
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{} asks for `{flag}`, which is not known to be harmless: some flags run a program or write a \
     file. If you trust the file, pass --trust-input",
    file.display()
)]
pub struct Untrusted {
    pub file: PathBuf,
    pub flag: String,
}
