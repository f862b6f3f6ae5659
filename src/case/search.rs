//! What a bug and the step that reduces say to each other.

use std::path::{Path, PathBuf};

use interestingness::{Cancel, Failure};
use ir::{Bytes, Module};
use reducers::{Judge, Outcome, Reducer, Rewriter};

use super::bug::AnyBug;
use super::context::Context;
use super::growth::Growth;
use crate::trouble::{Result, Trouble};

pub type Searcher<'a> = &'a mut dyn FnMut(Plan) -> Result<Outcome>;

pub struct SearchOptions<'a> {
    pub cx: &'a Context,
    pub threads: &'a rayon::ThreadPool,
    /// How often the test may run on one candidate before its no counts.
    pub repeat: usize,
    pub tests_bitcode: bool,
    /// The output's path, beside which candidates that fail in other ways go.
    pub beside: Option<&'a Path>,
    pub deadline: Option<std::time::Instant>,
    /// No reducers were chosen and nothing is resumed, so the bug may shrink the input first.
    pub is_open: bool,
}

pub struct Plan<'a> {
    pub judge: &'a dyn Judge<Error = Trouble, CancelToken = Token>,
    /// How many tests the judge has run.
    pub tests: &'a dyn Fn() -> u64,
    /// A better start than the subject's input, which the judge has confirmed.
    pub start: Option<Bytes>,
    /// Reducers of IR that go before the usual ones.
    pub added: &'static [Reducer<Module>],
    pub left_out: Vec<&'static str>,
    /// A reducer that waits for another.
    pub waits_for: Option<(&'static str, &'static str)>,
    /// A pipeline for `ir-passes` to try before the usual ones.
    pub pipeline: Option<&'static str>,
    /// Mends what those pipelines make.
    pub mend: fn(Vec<u8>) -> Option<Vec<u8>>,
    /// Those pipelines may meet the bug, and then never end.
    pub may_hang: bool,
    /// The function that the failure names.
    pub function: Option<String>,
    /// The test may look at the text itself, comments included.
    pub reads_text: bool,
}

/// The user's tool, as it goes between the form that the reducers edit and the usual one. As a
/// rewriter, it takes the place of LLVM's clean-up passes.
pub trait Conversion: Rewriter {
    fn editable(&self, text: &[u8]) -> Result<Bytes>;

    /// The form in which to save a candidate, if the test has confirmed another.
    fn saved(&self, text: &[u8]) -> Option<Vec<u8>>;

    fn pipelines(&self) -> Result<Vec<String>>;
}

/// How a search went.
pub struct Searched {
    pub outcome: Outcome,
    pub tests: u64,
    /// What ran the most tests.
    pub oracle: &'static str,
    /// Those were forks of the compiler.
    pub is_forked: bool,
    /// For a hang.
    pub growth: Option<Growth>,
    /// How the compiler inside a script fails, if that was seen.
    pub inner_failure: Option<Failure>,
    pub other_failures: Vec<(Failure, PathBuf)>,
    /// The bug on the result, where its failure or its command depend on the module.
    pub result: Option<AnyBug>,
}

#[derive(Clone, Default)]
pub struct Token(pub Cancel);

impl reducers::CancelToken for Token {
    fn cancel(&self) {
        self.0.cancel();
    }
}

impl SearchOptions<'_> {
    /// A failure that shows only sometimes is no basis for a guess.
    pub fn allows_fast_test(&self) -> bool {
        !self.cx.is_remote && self.repeat <= 1
    }
}
