//! Holds every candidate to what a clang without the bug says of the input.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use interestingness::{Invocation, Options, Pool, Run, Toolchain};
use source::{pruned, split_headers};

use super::Compile;
use super::validity::{MOST_ROUNDS, checking, clangs, first_error, options, version};
use crate::bugs::crash::Crash;
use crate::trouble::{Result, check_interrupt};

pub struct GoodClang {
    toolchain: Toolchain,
    compile: Compile,
    options: Options,
    /// The input's first error, without the names in it. `None` if the input is valid.
    error: Option<String>,
    /// It is shown only the headers that are used, as the bad clang's own have builtins that it lacks.
    prunes: bool,
    answers: Mutex<HashMap<blake3::Hash, bool>>,
}

impl fmt::Display for GoodClang {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let flags = self.compile.job.lossy_words().into_iter().filter(|it| it.starts_with("-Wno-"));
        let flags = String::from_iter(flags.map(|it| format!(" {it}")));
        let verdict = if self.error.is_some() { "rejects" } else { "accepts" };
        write!(
            f,
            "clang {}{flags} {verdict} the source, and the result is held to that",
            version(&self.toolchain)
        )
    }
}

impl GoodClang {
    /// The newest that accepts the input. That may be the bad one, if it fails only in making code.
    pub fn find(crash: &Crash, job: &Invocation) -> Result<Option<Self>> {
        let mut rejecting = None;
        for toolchain in clangs(crash, job) {
            let Some(job) = checking(&crash.cx, job, &toolchain)? else { continue };
            match Self::of(crash, toolchain, job)? {
                Some(found) if found.error.is_none() => return Ok(Some(found)),
                found => rejecting = rejecting.or(found),
            }
        }
        check_interrupt()?;
        // With no frames to hold it, a hang or a stack overflow could turn into any other.
        let failure = &crash.subject.failure;
        let is_loose =
            failure.is_runaway() || failure.is_silent_fault() && failure.frames.is_empty();
        Ok(rejecting.filter(|_| is_loose && failure.site.is_none()))
    }

    /// `None` if this clang fails too.
    fn of(crash: &Crash, toolchain: Toolchain, mut job: Invocation) -> Result<Option<Self>> {
        let (cx, text, options) = (&crash.cx, &crash.subject.case.input.bytes, options(crash));
        let mut prunes = false;
        for _ in 0..MOST_ROUNDS {
            let built = match prunes {
                true => Ok(Compile::plain(job.clone())),
                false => Compile::new(job.clone(), text, &options, cx)?,
            };
            let (compile, run) = match built {
                Ok(it) => (Some(it.clone()), it.run(&cx.pool, &shown(text, prunes), &options)?),
                Err(run) => (None, run),
            };
            let error =
                first_error(&run).filter(|_| is_rejection(&run)).map(|it| without_names(&it));
            if let Some(flag) = allowance(&run) {
                job = job.and([flag]);
            } else if let Some(compile) =
                compile.clone().filter(|_| run.success() || error.is_some())
            {
                let answers = Mutex::default();
                return Ok(Some(Self { toolchain, compile, options, error, prunes, answers }));
            } else if compile.is_none() && error.is_some() {
                prunes = true;
            } else if !job.has("fsyntax-only") {
                job = job.doing(&["-fsyntax-only"]);
            } else {
                break;
            }
        }
        Ok(None)
    }

    /// Whether it says the same of `text`.
    pub fn accepts(&self, pool: &Pool, text: &[u8]) -> Result<bool> {
        let answers = || self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        let hash = blake3::hash(text);
        if let Some(known) = answers().get(&hash) {
            return Ok(*known);
        }
        let run = self.compile.run(pool, &shown(text, self.prunes), &self.options)?;
        check_interrupt()?;
        let is_alike =
            || is_rejection(&run) && first_error(&run).map(|it| without_names(&it)) == self.error;
        let accepts = run.success() || self.error.is_some() && is_alike();
        answers().insert(hash, accepts);
        Ok(accepts)
    }
}

fn shown(text: &[u8], prunes: bool) -> Cow<'_, [u8]> {
    if prunes && split_headers(text).is_some() { pruned(text).into() } else { text.into() }
}

fn is_rejection(run: &Run) -> bool {
    interestingness::Failure::of(run).is_some_and(|it| it.is_diagnostic(run))
}

fn without_names(error: &str) -> String {
    error.split('\'').step_by(2).collect()
}

/// Some warnings are errors outside a system header. The input's own are allowed.
fn allowance(run: &Run) -> Option<String> {
    let error = first_error(run)?;
    Some(format!("-Wno-{}", error.rsplit_once("[-W")?.1.strip_suffix(']')?))
}
