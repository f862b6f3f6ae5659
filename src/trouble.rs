//! Why work stops with no answer. Nothing turns trouble into a finding.

use std::fmt::Display;
use std::io;
use std::sync::LazyLock;

use interestingness::{Cancel, Error};

pub type Result<T, E = Trouble> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Trouble {
    #[error("interrupted")]
    Interrupted,
    /// A run could not be made.
    #[error("{}", with_cause(.0))]
    Run(#[from] Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    /// What was asked for cannot be done. The text says what to try.
    #[error("{0}")]
    Unable(String),
    #[error("{action}: {cause}")]
    While { action: String, cause: Box<Trouble> },
}

/// Returns [`Trouble::Unable`] with this text.
macro_rules! bail {
    ($($text:tt)+) => { return Err(crate::trouble::Trouble::Unable(format!($($text)+))) };
}

macro_rules! ensure {
    ($holds:expr, $($text:tt)+) => { if $holds {} else { bail!($($text)+) } };
}

impl Trouble {
    /// Whether it comes of what was asked, and not of the machine. Other work may then go on.
    pub fn is_of_request(&self) -> bool {
        match self {
            Self::Unable(_) | Self::Run(Error::Llvm(_) | Error::NoLlvm(_)) => true,
            Self::While { cause, .. } => cause.is_of_request(),
            Self::Interrupted | Self::Run(_) | Self::Io(_) => false,
        }
    }
}

impl From<ir::ReadError> for Trouble {
    fn from(error: ir::ReadError) -> Self {
        Self::Unable(error.to_string())
    }
}

impl From<serde_json::Error> for Trouble {
    fn from(error: serde_json::Error) -> Self {
        Self::Io(error.into())
    }
}

/// Says what was being done, or what is lacking.
pub trait Explain<T>: Sized {
    fn with_context<D: Display>(self, text: impl FnOnce() -> D) -> Result<T>;

    fn context(self, text: impl Display) -> Result<T> {
        self.with_context(|| text)
    }
}

impl<T, E: Into<Trouble>> Explain<T> for Result<T, E> {
    fn with_context<D: Display>(self, action: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|it| Trouble::While { action: action().to_string(), cause: it.into().into() })
    }
}

impl<T> Explain<T> for Option<T> {
    fn with_context<D: Display>(self, lack: impl FnOnce() -> D) -> Result<T> {
        self.ok_or_else(|| Trouble::Unable(lack().to_string()))
    }
}

/// Cancelled by Ctrl-C, SIGTERM and SIGHUP.
pub fn interrupt() -> &'static Cancel {
    static TOKEN: LazyLock<Cancel> = LazyLock::new(Cancel::new);
    &TOKEN
}

pub fn check_interrupt() -> Result<()> {
    if interrupt().is_cancelled() { Err(Trouble::Interrupted) } else { Ok(()) }
}

fn with_cause(error: &Error) -> String {
    std::error::Error::source(error).map_or(error.to_string(), |cause| format!("{error}: {cause}"))
}
