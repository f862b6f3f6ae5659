//! What a crash needs besides when its input is C or C++.

mod compile;
mod expand;
mod first_search;
mod good_clang;
mod job;
mod validity;

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use bstr::ByteSlice;
use interestingness::{Failure, Invocation, Oracle, Test};
use source::split_headers;

use super::Crash;
use crate::case::{Case, SearchOptions, Subject};
use crate::report::Scrubber;
use crate::trouble::Result;
pub use compile::Compile;
use first_search::FirstSearch;
pub use good_clang::GoodClang;
use job::Job;
pub use validity::Validity;

/// Without them, the same command would mean something else to another version of clang.
pub const NEEDED_FLAGS: &[&str] = &["std", "cl-std", "fsyntax-only", "E", "disable-llvm-passes"];

/// A compile may take this many times as long as the input's.
const PATIENCE: u32 = 10;
const LEAST_PATIENCE: Duration = Duration::from_secs(5);

/// What a search of source runs besides the user's test.
pub struct Helpers {
    /// The fast test, and how it fails.
    pub fast: Option<(Compile, Failure)>,
    pub good: Option<GoodClang>,
    /// Those that have run already.
    pub tests: u64,
}

impl Crash {
    pub(super) fn is_on_source(&self) -> bool {
        self.subject.case.input.format.is_source()
    }

    /// The limit on any compile of the source or of a candidate. The bug may make them hang too.
    fn patience(&self) -> Duration {
        let Subject { failure, first, limits, .. } = &self.subject;
        let usual = (first.run.cpu.max(first.run.wall) * PATIENCE).max(LEAST_PATIENCE);
        if failure.is_runaway() { limits.timeout } else { limits.timeout.min(usual) }
    }

    /// The crash on a source with its headers written out, under the user's own test.
    pub(super) fn ready_for_search(&self, options: &SearchOptions) -> Result<Self> {
        let job = Job::behind(self)?;
        if job.as_ref().is_none_or(|it| it.failure.is_none()) {
            self.check_reads_candidate()?;
        }
        let expanded = expand::first_to_hold(self, job.as_ref(), |text| self.on_source(text))?;
        let mut crash = expanded.unwrap_or_else(|| self.clone());
        let Some(job) = job else { return Ok(crash) };
        let wants_good = !self.cx.request.no_verify;
        let (fast, good) = options.threads.join(
            || options.allows_fast_test().then(|| job.fast_test(&crash)).transpose(),
            || wants_good.then(|| GoodClang::find(&crash, &job.invocation)).transpose(),
        );
        let (mut fast, good) = (fast?.flatten(), good?.flatten());
        good.iter().for_each(|it| self.cx.note(it));
        let (tests, has_headers) =
            (AtomicU64::new(0), split_headers(&crash.subject.case.input.bytes).is_some());
        if let Some(((compile, seen), own)) = fast.as_mut().zip(job.failure.as_ref()) {
            let (failures, good, tests) = ([own, &*seen], good.as_ref(), &tests);
            let first = FirstSearch { crash: &crash, options, compile, failures, good, tests };
            let pays = options.is_open && !own.is_runaway() && (has_headers || seen != own);
            let start = pays.then(|| first.run()).transpose()?.flatten();
            // Only the job itself, to its last flag, leaves memory as the user's test does.
            if seen != own
                || start
                    .as_ref()
                    .is_some_and(|it| split_headers(&it.subject.case.input.bytes).is_none())
            {
                let is_flaky = compile.is_flaky;
                (*compile, *seen) = (Compile::plain(job.invocation.clone()), own.clone());
                compile.is_flaky = is_flaky;
            }
            crash = start.unwrap_or(crash);
        }
        Ok(Self {
            helpers: Some(Helpers { fast, good, tests: tests.into_inner() }.into()),
            ..crash
        })
    }

    /// A script for C-Vise reads a file of a fixed name, and would find the input there for ever.
    fn check_reads_candidate(&self) -> Result<()> {
        let Subject { case, oracle, .. } = &self.subject;
        let run = self.cx.pool.run(&case.test, b"", &self.subject.options())?;
        ensure!(
            !oracle.is_shown_by(&run),
            "the test also finds an empty file interesting. It must read the file that it is given \
             as its last argument, \"$1\", and not {}",
            case.input.path.display()
        );
        Ok(())
    }

    /// This very crash, if `text` shows it.
    fn on_source(&self, text: &[u8]) -> Result<Option<Self>> {
        let Subject { case, failure, oracle, .. } = &self.subject;
        if *text == case.input.bytes[..] {
            return Ok(Some(self.clone()));
        }
        let mut hurried = self.clone();
        hurried.subject.limits.timeout = self.patience();
        if failure.is_silent_fault() {
            hurried.cx = self.cx.with(|it| it.attempts = it.attempts.max(compile::FLAKY_TRIES));
        }
        let found = hurried.alike(case.on(text), &Scrubber::default())?;
        Ok(found.filter(|it| oracle.is_shown_by(&it.subject.first.run)).map(|mut it| {
            (it.subject.failure, it.subject.oracle) = (failure.clone(), oracle.clone());
            Self { cx: self.cx.clone(), ..it }
        }))
    }

    /// The crash under a `clang -cc1` that reads no other file, and goes no further than it must.
    pub(super) fn under_plain_job(&self) -> Result<Option<Self>> {
        let Case { input, test, .. } = &self.subject.case;
        let is_plain = |it: Invocation| it.is_job() && it == it.without_preprocessor_flags();
        if test.invocation().is_some_and(is_plain) && !source::has_includes(&input.bytes) {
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
            is_published: true,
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

/// Says so if a reduced source, or a flag that it still needs, brings the failure on itself.
pub fn asked_for(test: &Test, text: &[u8]) -> Option<String> {
    let limits = ["ftemplate-depth", "fconstexpr-steps", "fconstexpr-depth", "fbracket-depth"];
    let raised = limits.iter().find(|it| test.invocation().is_some_and(|job| job.has(it)));
    let cause = match raised {
        _ if text.contains_str("clang __debug") => "`#pragma clang __debug` asks for it".into(),
        _ if source::names_an_intrinsic(text) => {
            "the source declares an intrinsic of LLVM by itself".into()
        }
        Some(flag) => format!("it goes away under clang's own limit for -{flag}"),
        None => return None,
    };
    Some(format!("Do not file this as it is. The failure is probably no bug in clang: {cause}."))
}
