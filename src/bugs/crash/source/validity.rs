//! Asks another clang whether a source is valid. Maintainers rank a crash on valid code higher.

use std::cmp::Reverse;
use std::fmt;
use std::time::Duration;

use bstr::ByteSlice;
use interestingness::{Ending, Failure, Invocation, Options, Run, Test, Toolchain};

use crate::bugs::crash::Crash;
use crate::case::Context;
use crate::trouble::{Result, check_interrupt};

/// A clang that takes longer than this over the syntax may have the same hang.
const PATIENCE_WITH_HANG: Duration = Duration::from_secs(5);
/// How often a clang may ask for other flags.
pub(super) const MOST_ROUNDS: usize = 5;

/// What the installed clangs make of a source.
#[derive(Clone)]
pub enum Validity {
    AcceptedBy(Toolchain),
    /// With its first error.
    RejectedBy(Toolchain, String),
    Unknown,
}

impl Validity {
    /// The newest clang with an opinion decides. An older one than the bad may only lack a feature.
    fn of(crash: &Crash) -> Result<Self> {
        let Some(job) = crash.subject.case.test.invocation().filter(Invocation::is_job) else {
            return Ok(Self::Unknown);
        };
        let own = Toolchain::of_program(job.program());
        let own_error = own.clone().zip(first_error(&crash.subject.first.run));
        for toolchain in clangs(crash, &job) {
            let is_older = own.as_ref().is_some_and(|own| toolchain.major() < own.major());
            if is_older && own_error.is_some() {
                break;
            }
            let Some(run) = check(crash, &job, &toolchain)? else { continue };
            if run.success() {
                return Ok(Self::AcceptedBy(toolchain));
            } else if let Some(error) = first_error(&run).filter(|_| !is_older) {
                return Ok(Self::RejectedBy(toolchain, error));
            }
        }
        Ok(own_error.map_or(Self::Unknown, |(own, error)| Self::RejectedBy(own, error)))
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

pub(super) fn version(toolchain: &Toolchain) -> &str {
    toolchain.version().unwrap_or("of an unknown version")
}

pub(super) fn options(crash: &Crash) -> Options {
    let timeout = crash.patience();
    let limit =
        if crash.subject.failure.is_runaway() { timeout.min(PATIENCE_WITH_HANG) } else { timeout };
    Options { dump_on_timeout: false, ..Options::timeout(limit) }
}

/// Newest first. The bad one is left out where it is known to fail before it makes code.
pub(super) fn clangs(crash: &Crash, job: &Invocation) -> Vec<Toolchain> {
    let (own, mut all) = (Toolchain::of_program(job.program()), Toolchain::installed());
    all.retain(|it| it.tool("clang").is_some() && Some(it) != own.as_ref());
    let part = crash.subject.failure.front_end.as_ref().map(|it| &*it.part);
    let fails_early = part.is_some_and(|it| it != "CodeGen");
    all.extend(own.filter(|_| !fails_early));
    all.sort_by_key(|it| Reverse(it.major()));
    all
}

/// Nothing that silences an error counts.
fn check(crash: &Crash, job: &Invocation, toolchain: &Toolchain) -> Result<Option<Run>> {
    let lines = crash.subject.case.input.bytes.lines_with_terminator();
    let is_silencer =
        |line: &[u8]| line.starts_with(b"#") && line.contains_str("diagnostic ignored");
    let text = Vec::from_iter(lines.filter(|it| !is_silencer(it)).flatten().copied());
    let run =
        |job: &Invocation| crash.cx.pool.run(&Test::Command(job.command()), &text, &options(crash));
    let Some(mut own) = for_clang(job, toolchain) else { return Ok(None) };
    let mut last = run(&own)?;
    if !unknown_flags(&last).is_empty() {
        let Some(known) = checking(&crash.cx, job, toolchain)? else { return Ok(None) };
        (last, own) = (run(&known)?, known);
    }
    if !last.success() && first_error(&last).is_none() && !own.has("fsyntax-only") {
        last = run(&own.doing(&["-fsyntax-only"]))?;
    }
    Ok(Some(last))
}

fn for_clang(job: &Invocation, toolchain: &Toolchain) -> Option<Invocation> {
    // Some errors, such as two definitions of one symbol, show only when code is made.
    let action = if job.makes_code() { "-emit-llvm-only" } else { "-fsyntax-only" };
    let job = job.with_program(toolchain.tool("clang")?).doing(&[action]);
    // No -W flag makes code valid or invalid, and each clang finds its own headers.
    let job = job.without(&["resource-dir", "mllvm", "load", "fpass-plugin", "O"]);
    let job = job.retaining(|it| !it.starts_with('W') && it != "w" && !it.starts_with("mlink-"));
    Some(job.and(["-disable-llvm-passes", "-Wfatal-errors", "-fno-spell-checking"]))
}

/// The job as the toolchain's clang takes it: the flags of `-cc1` change from release to release.
pub(super) fn checking(
    cx: &Context,
    job: &Invocation,
    toolchain: &Toolchain,
) -> Result<Option<Invocation>> {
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

fn unknown_flags(run: &Run) -> Vec<String> {
    let flag =
        |line: &str| Some(line.split_once("error: unknown argument")?.1.split('\'').nth(1)?.into());
    run.printed().lines().filter_map(flag).collect()
}

/// One that is about the source, and not about a flag.
pub(super) fn first_error(run: &Run) -> Option<String> {
    let failure = Failure::of(run).filter(|_| run.ending != Ending::Cancelled)?;
    let has_errors =
        failure.is_diagnostic(run) || failure.front_end.is_some_and(|it| it.follows_error);
    has_errors.then(|| run.first_error_in_source())?
}
