//! What a crash needs besides when its input is C or C++.

mod compile;
mod expand;
mod job;
mod validity;

use interestingness::{Failure, Invocation, Kind, Oracle, Run, Test};

use super::Crash;
use crate::case::{Case, SearchOptions};
use crate::report::Scrubber;
use crate::trouble::Result;
pub use compile::Compile;
use job::Job;
pub use validity::{GoodClang, Validity};

/// Without them, the same command would mean something else to another version of clang.
pub const NEEDED_FLAGS: &[&str] = &["std", "cl-std", "fsyntax-only", "E", "disable-llvm-passes"];

/// What a search of source runs besides the user's test.
pub struct Helpers {
    /// The fast test, and how it fails.
    pub fast: Option<(Compile, Failure)>,
    pub good: Option<GoodClang>,
}

impl Crash {
    pub(super) fn is_on_source(&self) -> bool {
        self.subject.case.input.format.is_source()
    }

    /// The crash on a source with its headers written out, under the user's own test.
    pub(super) fn ready_for_search(&self, options: &SearchOptions) -> Result<Self> {
        let (job, scrubber) = (Job::behind(self)?, &Scrubber::default());
        let expanded = expand::first_to_hold(self, job.as_ref(), |text| {
            if *text == self.subject.case.input.bytes[..] {
                return Ok(Some(self.clone()));
            }
            let found = self.alike(self.subject.case.on(text), scrubber)?;
            Ok(found.filter(|it| self.subject.oracle.is_shown_by(&it.subject.first.run)))
        })?;
        let crash = expanded.unwrap_or_else(|| self.clone());
        let Some(job) = job else { return Ok(crash) };
        let wants_good = !self.cx.request.no_verify;
        let (fast, good) = options.threads.join(
            || options.allows_fast_test().then(|| job.fast_test(&crash)).transpose(),
            || wants_good.then(|| GoodClang::find(&crash, &job.invocation)).transpose(),
        );
        let helpers = Helpers { fast: fast?.flatten(), good: good?.flatten() };
        if let Some(good) = &helpers.good {
            self.cx.note(format_args!("{good} accepts the source, so it is kept valid"));
        }
        Ok(Self { helpers: Some(helpers.into()), ..crash })
    }

    /// The crash under a `clang -cc1` that reads no other file, and goes no further than it must.
    pub(super) fn under_plain_job(&self) -> Result<Option<Self>> {
        let Case { input, test, .. } = &self.subject.case;
        let is_plain = |it: Invocation| it.is_job() && it == it.without_preprocessor_flags();
        if test.invocation().is_some_and(is_plain) && source::split_headers(&input.bytes).is_some()
        {
            return Ok(None);
        }
        let Some(job) = Job::behind(self)? else { return Ok(None) };
        let Some(failure) = &job.failure else { return Ok(None) };
        let oracle = self.subject.oracle.pattern().cloned().filter(|_| !test.is_script());
        let oracle = oracle.map_or(Oracle::Signature(failure.clone()), Oracle::Pattern);
        let mut bare = job.shortened().without_preprocessor_flags();
        (bare.start.cwd, bare.start.env) = (None, Vec::new());
        // What `-include` brought is now in the text, and must not come twice.
        let for_bare = Job {
            invocation: job.invocation.clone(),
            keeps_forced: !bare.forces_includes(),
            ..job.clone()
        };
        for (job, command) in [(&for_bare, &bare), (&job, &job.invocation)] {
            let found = expand::first_to_hold(self, Some(job), |text| {
                let case = self.with_test(Test::Command(command.command())).on(text);
                let found = self.showing(Case { toolchain: None, ..case }, &oracle, job.timeout)?;
                Ok(found.filter(|it| oracle.is_shown_by(&it.subject.first.run)))
            })?;
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }
}

/// An ordinary diagnostic is the compiler doing its job.
pub fn is_diagnostic(failure: &Failure, run: &Run) -> bool {
    failure.kind == Kind::Error && !run.printed().contains("error in backend: ")
}
