//! Asks another clang whether a source is valid. Maintainers rank a crash on valid code higher.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use interestingness::{Ending, Failure, Invocation, Options, Pool, Run, Test, Toolchain};

use super::{Compile, is_diagnostic};
use crate::bugs::crash::Crash;
use crate::case::Context;
use crate::trouble::{Result, check_interrupt};

/// A clang that takes longer than this over the syntax may have the same hang.
const PATIENCE_WITH_HANG: Duration = Duration::from_secs(5);
/// How often a clang may ask for other flags.
const MOST_ROUNDS: usize = 4;

/// A clang that accepts the input.
pub struct GoodClang {
    version: String,
    compile: Compile,
    options: Options,
    answers: Mutex<HashMap<blake3::Hash, bool>>,
}

/// What the installed clangs make of a source.
#[derive(Clone)]
pub enum Validity {
    AcceptedBy(Toolchain),
    /// With its first error.
    RejectedBy(Toolchain, String),
    Unknown,
}

impl fmt::Display for GoodClang {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "clang {}", self.version)
    }
}

impl GoodClang {
    /// The newest one, which may be the bad clang itself if that fails only in making code.
    pub fn find(crash: &Crash, job: &Invocation) -> Result<Option<Self>> {
        let (cx, text, options) = (&crash.cx, &crash.subject.case.input.bytes, options(crash));
        for toolchain in clangs(crash, job) {
            let mut next = checking(cx, job, &toolchain)?;
            for _ in 0..MOST_ROUNDS {
                let Some(job) = next.take() else { break };
                let run = match Compile::new(job.clone(), text, &options, cx)? {
                    Ok(compile) => match compile.run(&cx.pool, text, &options)? {
                        run if run.success() => {
                            let (version, answers) = (version(&toolchain).into(), Mutex::default());
                            return Ok(Some(Self { version, compile, options, answers }));
                        }
                        run => run,
                    },
                    Err(run) => run,
                };
                next = allowance(&run).map(|flag| job.and([flag]));
            }
        }
        check_interrupt().map(|()| None)
    }

    pub fn accepts(&self, pool: &Pool, text: &[u8]) -> Result<bool> {
        let answers = || self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        let hash = blake3::hash(text);
        if let Some(known) = answers().get(&hash) {
            return Ok(*known);
        }
        let accepts = self.compile.run(pool, text, &self.options)?.success();
        check_interrupt()?;
        answers().insert(hash, accepts);
        Ok(accepts)
    }
}

impl Validity {
    /// The newest clang with an opinion decides. An older one than the bad may only lack a feature.
    fn of(crash: &Crash) -> Result<Self> {
        let Some(job) = crash.subject.case.test.invocation().filter(Invocation::is_job) else {
            return Ok(Self::Unknown);
        };
        let own = Toolchain::of_program(job.program());
        for toolchain in clangs(crash, &job) {
            let Some(run) = check(crash, &job, &toolchain)? else { continue };
            let is_older = own.as_ref().is_some_and(|own| toolchain.major() < own.major());
            if run.success() {
                return Ok(Self::AcceptedBy(toolchain));
            } else if let Some(error) = first_error(&run).filter(|_| !is_older) {
                return Ok(Self::RejectedBy(toolchain, error));
            }
        }
        let error = first_error(&crash.subject.first.run);
        Ok(own.zip(error).map_or(Self::Unknown, |(own, error)| Self::RejectedBy(own, error)))
    }

    pub fn is_valid(&self) -> Option<bool> {
        match self {
            Self::AcceptedBy(_) => Some(true),
            Self::RejectedBy(..) => Some(false),
            Self::Unknown => None,
        }
    }
}

impl fmt::Display for Validity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::AcceptedBy(it) => {
                write!(f, "The code is valid: clang {} accepts it.", version(it))
            }
            Self::RejectedBy(it, error) => {
                write!(f, "The code seems invalid: clang {} says \"{error}\".", version(it))
            }
            Self::Unknown => f.write_str("No clang here could tell whether the code is valid."),
        }
    }
}

impl Crash {
    pub(in crate::bugs::crash) fn validity(&self) -> Result<&Validity> {
        if self.validity.get().is_none() {
            let found = Validity::of(self)?;
            check_interrupt()?;
            self.validity.get_or_init(|| found);
        }
        Ok(self.validity.get().unwrap_or(&Validity::Unknown))
    }

    /// Whether valid code is still valid with the flags of `test`.
    pub(in crate::bugs::crash) fn stays_valid_under(&self, test: &Test) -> Result<bool> {
        let (Some(job), Validity::AcceptedBy(good)) = (test.invocation(), self.validity()?) else {
            return Ok(true);
        };
        Ok(check(self, &job, good)?.is_some_and(|run| run.success()))
    }
}

fn version(toolchain: &Toolchain) -> &str {
    toolchain.version().unwrap_or("of an unknown version")
}

fn options(crash: &Crash) -> Options {
    let timeout = crash.subject.limits.timeout;
    let limit =
        if crash.subject.failure.is_runaway() { timeout.min(PATIENCE_WITH_HANG) } else { timeout };
    Options { dump_on_timeout: false, ..Options::timeout(limit) }
}

/// Newest first. The bad one is left out where it is known to fail before it makes code.
fn clangs(crash: &Crash, job: &Invocation) -> Vec<Toolchain> {
    let (own, mut all) = (Toolchain::of_program(job.program()), Toolchain::installed());
    all.retain(|it| it.tool("clang").is_some() && Some(it) != own.as_ref());
    let fails_early = job.has("fsyntax-only") && crash.subject.failure.front_end.is_some();
    all.extend(own.filter(|_| !fails_early));
    all.sort_by_key(|it| Reverse(it.major()));
    all
}

fn check(crash: &Crash, job: &Invocation, toolchain: &Toolchain) -> Result<Option<Run>> {
    let run = |job: Invocation| {
        crash.cx.pool.run(
            &Test::Command(job.command()),
            &crash.subject.case.input.bytes,
            &options(crash),
        )
    };
    let Some(job) = for_clang(job, toolchain) else { return Ok(None) };
    let first = run(job.clone())?;
    if unknown_flags(&first).is_empty() {
        return Ok(Some(first));
    }
    Ok(checking(&crash.cx, &job, toolchain)?.map(run).transpose()?)
}

fn for_clang(job: &Invocation, toolchain: &Toolchain) -> Option<Invocation> {
    // A warning does not make code invalid, and each clang finds its own headers.
    let job = job.with_program(toolchain.tool("clang")?).doing(&["-fsyntax-only"]);
    let job = job.without(&["resource-dir", "mllvm", "load", "fpass-plugin"]);
    let job = job.retaining(|it| !it.starts_with("Werror") && !it.starts_with("mlink-"));
    Some(if job.has("Wfatal-errors") {
        job
    } else {
        job.and(["-Wfatal-errors", "-fno-spell-checking"])
    })
}

/// The job as the toolchain's clang takes it: the flags of `-cc1` change from release to release.
fn checking(cx: &Context, job: &Invocation, toolchain: &Toolchain) -> Result<Option<Invocation>> {
    let Some(mut job) = for_clang(job, toolchain) else { return Ok(None) };
    for _ in 0..MOST_ROUNDS {
        let options = Options { local: true, ..Options::timeout(Test::COMPILER_TIMEOUT) };
        let run = cx.pool.run(&Test::Command(job.command()), b"", &options)?;
        if run.success() {
            return Ok(Some(job));
        }
        let unknown = unknown_flags(&run);
        let count = job.arguments.len();
        job.arguments.retain(|it| !unknown.iter().any(|flag| it.words()[0] == **flag));
        if job.arguments.len() == count {
            break;
        }
    }
    Ok(None)
}

/// Some warnings are errors outside a system header. The input's own are allowed.
fn allowance(run: &Run) -> Option<String> {
    let printed = run.printed();
    let (_, group) = printed.lines().find(|it| it.contains("error: "))?.rsplit_once("[-W")?;
    Some(format!("-Wno-{}", group.strip_suffix(']')?))
}

fn unknown_flags(run: &Run) -> Vec<String> {
    let flag =
        |line: &str| Some(line.split_once("error: unknown argument")?.1.split('\'').nth(1)?.into());
    run.printed().lines().filter_map(flag).collect()
}

/// One that is about the source, and not about a flag.
fn first_error(run: &Run) -> Option<String> {
    let failure = Failure::of(run).filter(|_| run.ending != Ending::Cancelled)?;
    let has_errors =
        is_diagnostic(&failure, run) || failure.front_end.is_some_and(|it| it.follows_error);
    let printed = run.printed();
    let mut errors = printed.lines().filter_map(|line| line.split_once("error: "));
    errors.find(|(place, _)| has_errors && place.contains("candidate.")).map(|it| it.1.to_owned())
}
