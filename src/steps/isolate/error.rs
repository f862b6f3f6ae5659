use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Run(#[from] interestingness::Error),
    #[error(transparent)]
    Program(#[from] anyhow::Error),
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("interrupted")]
    Interrupted,
    #[error(
        "`{0}` is neither opt nor llc. For clang or rustc, `repro` derives the opt or llc command"
    )]
    NotOptOrLlc(String),
    #[error("a run printed more than the limit of 1 GiB; shrink the input with `reduce` first")]
    TooMuchOutput,
    #[error("`{0}` cannot run inside libLLVM; name an opt or llc command after `--`")]
    NotInProcess(String),
    #[error(
        "{} ignores $BISECT_FLAGS: no opt or llc received them. Pass them on, unquoted, as in \
         `opt $BISECT_FLAGS -passes=... \"$1\"`",
        .0.display()
    )]
    FlagsIgnored(PathBuf),
    #[error(
        "the script passes $BISECT_FLAGS to {0} commands, none of which fails, and each counts its \
         passes from 1. Pass them to one at a time"
    )]
    SeveralCommands(usize),
    #[error("writing {} would replace the input; choose another name with -o", .0.display())]
    WouldReplaceInput(PathBuf),
    #[error("--run needs the compiler's output, but the compiler fails {when}:\n{printed}")]
    NoOutput { when: &'static str, printed: String },
    #[error(
        "the --run command {problem} on the build with optional passes off, so there is no reference:\n{printed}"
    )]
    NoReference { problem: String, printed: String },
    #[error("the program behaves the same with optional passes on and off: {0}")]
    SameBehaviour(String),
}

impl Error {
    pub fn at(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Io { path: path.into(), source }
    }
}

pub type Result<T> = std::result::Result<T, Error>;
