//! What one reduction is given.

use std::fmt;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use interestingness::{Pool, Test, Toolchain};
use ir::Bytes;

use super::selection::Selection;
use crate::case::Subject;
use crate::cli::Console;

/// What every part of one reduction may need.
#[derive(Clone, Copy)]
pub(super) struct Setup<'a> {
    pub(super) pool: &'a Pool,
    pub(super) subject: &'a Subject,
    pub(super) destination: &'a Destination,
    pub(super) settings: &'a Settings,
    pub(super) console: Console,
}

impl Setup<'_> {
    pub(super) fn is_script(&self) -> bool {
        matches!(self.subject.case.test, Test::Script(_))
    }

    /// The LLVM whose syntax a candidate must keep to.
    pub(super) fn oldest_reader(&self) -> Option<&Toolchain> {
        let reference = self.subject.bug.oracle.slowness().map(|it| &it.reference);
        self.subject
            .case
            .toolchain
            .iter()
            .chain(reference)
            .min_by_key(|it| it.major().unwrap_or(u32::MAX))
    }

    pub(super) fn toolchain(&self) -> Result<&Toolchain> {
        self.subject
            .case
            .toolchain
            .as_ref()
            .context("bitcode needs an LLVM to convert it; name one with --llvm")
    }
}

/// How to reduce, beyond what the subject says.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub jobs: usize,
    pub deadline: Option<Instant>,
    pub most_sweeps: Option<usize>,
    pub(super) selection: Selection,
    /// Replaces the pipelines that the `ir-passes` reducer runs.
    pub(super) ir_passes: Option<String>,
    /// How often the test may run on one candidate before its no counts.
    pub(super) repeat: usize,
    /// An earlier result to go on from.
    pub(super) resume_from: Option<Bytes>,
    pub(super) tests_bitcode: bool,
    pub(super) writes_bitcode: bool,
    pub(super) aborts_on_invalid: bool,
    /// Runs belong on the cluster, so nothing may stand in for them here.
    pub(super) is_remote: bool,
}

impl Settings {
    pub fn new(jobs: usize) -> Self {
        Self { jobs, ..Self::default() }
    }

    /// A failure that shows only sometimes is no basis for a guess.
    pub(super) fn allows_stand_in(&self) -> bool {
        !self.is_remote && self.repeat <= 1
    }
}

#[derive(Clone, Debug)]
pub(super) enum Destination {
    File(PathBuf),
    /// Written once, when the run ends.
    Stdout,
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Destination::File(path) => path.display().fmt(formatter),
            Destination::Stdout => "-".fmt(formatter),
        }
    }
}

impl Destination {
    /// The file, unless this is a stream, on which results could only be appended.
    pub(super) fn replaceable(&self) -> Option<&std::path::Path> {
        match self {
            Destination::File(path) if path.is_file() || !path.exists() => Some(path),
            _ => None,
        }
    }
}
