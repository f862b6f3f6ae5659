//! What front ends, bugs and steps say to each other.

#[macro_use]
mod answer;

mod bug;
mod build;
mod check;
mod context;
mod crash_log;
pub mod dumps;
mod finding;
mod frontend;
mod growth;
mod input;
mod machine_fault;
mod naming;
mod reference_run;
mod reproduce;
mod search;
mod source;
mod subject;
mod trust;
mod validity;

pub use answer::{Established, NoBug, Place, Undefined, said_of_command};
pub use bug::{AnyBug, Bug, BugKind, Publishing};
pub use build::{
    Built, Link, Maker, Part, Piece, Product, Substitutes, Unit, Watched, how_to_rebuild,
    may_be_the_projects, relative,
};
pub use check::{Attempt, Check, Checked, TestResult};
pub use context::{Context, Progress, Request, STACK_SIZE, Ticker, Verbosity};
pub use finding::{Between, Comparison, Finding, Line, Pass, PassSearch, Reproducer, Role};
pub use frontend::{Capture, Found, Frontend, Recompiled, Translation, Unreproduced};
pub use growth::Growth;
pub use input::Input;
pub use machine_fault::{is_sent, machine_fault};
pub use naming::{Naming, locate};
pub use reference_run::{
    NoReference, WHOLE_OUTPUT, cannot_start, lacks_program, output_name, reference_run,
    shell_command,
};
pub use reproduce::as_command;
pub use search::{Conversion, Plan, SearchOptions, Searched, Searcher, Token};
pub use source::Source;
pub use subject::{Case, FirstRuns, Limits, Subject};
pub use trust::doubt_about;
pub use validity::{Reader, Reading, reads_pointers_of, suitable};
