//! The answers other than "here is the bug". They are values, and never travel as errors.

use interestingness::{Failure, Kind, Run, ignored_request};
use serde::Serialize;

use crate::report::Conclusion;
use crate::trouble::Result;

/// Trouble, or else an answer.
pub type Established<T> = Result<Result<T, NoBug>>;

/// `?` for [`Established`]: passes on trouble, and an answer that there is no bug.
macro_rules! established {
    ($result:expr) => {
        match $result? {
            Ok(value) => value,
            Err(no_bug) => return Ok(Err(no_bug)),
        }
    };
}

/// Returns the [`NoBug`] of this name, with this text.
macro_rules! answer {
    ($variant:ident, $($text:tt)+) => {
        return Ok(Err(crate::case::NoBug::$variant(format!($($text)+))))
    };
}

#[derive(Clone, Debug)]
pub enum NoBug {
    /// It was tried, and all went well.
    DoesNotFail(String),
    /// The program has several right results, and this is one.
    Allowed(String),
    /// The compiler rejects the source, as it should.
    OrdinaryError(String),
    Undefined(Box<Undefined>),
    /// What was seen may be LLVM's fault, and may not.
    Unproved(String),
    /// The compiler refuses the IR, whenever it is asked.
    InvalidInput(String),
    /// This LLVM does not take the input or the command. Another may.
    Refused(String),
}

/// How a program is at fault itself.
#[derive(Clone, Debug, Serialize)]
pub struct Undefined {
    pub what: String,
    /// Where the value at fault was made, or else where the run stopped.
    pub cause: Option<Place>,
    /// Where that value was used.
    pub used: Option<Place>,
    /// All of that in one sentence.
    #[serde(skip)]
    pub message: String,
    /// What found it.
    #[serde(skip)]
    pub oracle: &'static str,
}

#[derive(Clone, Debug, Serialize)]
pub struct Place {
    pub function: String,
    /// A sanitizer knows none.
    pub instruction: Option<String>,
    pub source: Option<String>,
}

impl NoBug {
    /// For a command line that the compiler cannot follow.
    pub fn refused_command(said: &str) -> Self {
        Self::Refused(format!("the command itself is refused, whatever the input:\n{said}"))
    }

    pub fn conclusion(&self) -> Conclusion {
        match self {
            Self::DoesNotFail(_) | Self::Allowed(_) | Self::OrdinaryError(_) => {
                Conclusion::DoesNotFail
            }
            Self::Undefined(_) => Conclusion::UndefinedBehaviour,
            Self::Unproved(_) => Conclusion::Unproved,
            Self::InvalidInput(_) | Self::Refused(_) => Conclusion::Error,
        }
    }

    pub fn reason(&self) -> &str {
        match self {
            Self::Undefined(undefined) => &undefined.message,
            Self::DoesNotFail(reason)
            | Self::Allowed(reason)
            | Self::OrdinaryError(reason)
            | Self::Unproved(reason)
            | Self::InvalidInput(reason)
            | Self::Refused(reason) => reason,
        }
    }
}

/// What a compiler said of a command line that it cannot follow, indented.
pub fn said_of_command(run: &Run) -> String {
    let silent = || format!("  it prints nothing, and ends with {}", run.ending);
    // A stack dump would push the cause out of an excerpt.
    let said = Failure::of(run).filter(|it| it.kind == Kind::Crash).and_then(|it| it.message);
    let said = said.map_or_else(|| run.excerpt(), |message| format!("  {message}"));
    let warning = ignored_request(run).filter(|it| !said.contains(it));
    let said = warning.map_or(said.clone(), |it| format!("  {it}\n{said}"));
    Some(said).filter(|it| !it.is_empty()).unwrap_or_else(silent)
}
