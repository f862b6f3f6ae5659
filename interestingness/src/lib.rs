//! Internal to llwhittle: runs compilers and tests, and tells failures apart.
//!
//! A [`Pool`] hands each run to a worker process, which supervises it and all that it starts.
//! Only workers load libLLVM, and only their forked children give it a candidate.

mod allowance;
mod bitcode;
mod cancel;
mod cgroup;
mod command;
mod compilers;
mod confine;
mod convert;
mod counterexample;
mod error;
mod external;
mod failure;
mod forked;
mod format;
mod full_disk;
mod handover;
mod invocation;
mod launcher;
mod llvm;
mod locale;
mod lto_unit;
mod memory;
mod observed;
mod oracle;
mod outside_signal;
mod pipeline;
mod pool;
mod probe;
mod proc;
mod protocol;
mod refusal;
mod regression;
mod run;
mod serve;
mod slowness;
mod test;
#[cfg(test)]
#[path = "../tests/suite/time_limit.rs"]
mod time_limit;
mod tool;
mod toolchain;
mod tree;
mod watch;
mod worker;

pub use bitcode::Bitcode;
pub use cancel::Cancel;
pub use command::{Command, PLACEHOLDER, as_argument, find_program, quote};
pub use confine::WRITABLE_FILE;
pub use convert::Validity;
pub use counterexample::Counterexample;
pub use error::{Error, Result};
pub use failure::{Failure, Kind, Rejection, demangle, rejection};
pub use format::Format;
pub use handover::Failing;
pub use invocation::{Argument, Help, Invocation, PassTree, triple_of, without_parameters};
pub use launcher::{Delay, Launcher};
pub use locale::error_texts;
pub use memory::usable_memory;
pub use observed::{Checker, Observed};
pub use oracle::{Behaviour, Oracle, Strictness, Verdict};
pub use pipeline::{Emit, Pipeline};
pub use pool::{Pool, Settings};
pub use probe::{PROBE_PATIENCE, probe};
pub use refusal::{ignored_request, is_usage_error};
pub use regression::Regression;
pub use run::{Ending, Options, Run, Sink};
pub use serve::serve_if_worker;
pub use slowness::Slowness;
pub use test::Test;
pub use tool::Tool;
pub use toolchain::Toolchain;
pub use tree::ignores_signal;
pub use watch::{Exec, Logging, Seen, TestLog, TestProcess, Usage, View, Watcher};
