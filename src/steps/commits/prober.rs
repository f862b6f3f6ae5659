//! Checks out commits, gets their compilers and tests them, several at once.

use std::fs::{self, File};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use interestingness::{Cancel, Command, Ending, Failure, Options, Sink, Test};

use super::checkout::Checkout;
use super::store::{Record, Store};
use super::user_repo::Oid;
use crate::case::{Attempt, Check, Context, TestResult, machine_fault};
use crate::trouble::{Explain, Result, check_interrupt, interrupt};

/// Time for a cancelled `make` or `ninja` to delete the files it had half written.
const BUILD_GRACE: Duration = Duration::from_secs(2);

/// The shell command that puts a commit's compiler in place.
#[derive(Clone, Copy)]
pub enum Supply<'a> {
    /// Empty if the test needs no build.
    Build(&'a str),
    Prebuilt(&'a str),
}

pub struct Prober<'a> {
    pub cx: &'a Context,
    pub check: &'a dyn Check,
    pub input: Option<&'a [u8]>,
    pub repeat: usize,
    pub tests: &'a AtomicU64,
    pub test: &'a Test,
    pub supply: Supply<'a>,
    pub store: Store,
    /// One for each job.
    pub checkouts: Vec<Checkout<'a>>,
    /// The builds that were started, or the prebuilt compilers that were supplied.
    pub supplied: AtomicU64,
}

/// What is known when a round of probes starts.
pub struct Question {
    pub bug: Option<Failure>,
    pub timeout: Option<Duration>,
}

enum Probe {
    Done(Box<Record>),
    NoPrebuilt,
    Cancelled,
}

impl Prober<'_> {
    /// Probes at most one commit for each job, and stores the records. `take` gets each record as
    /// it arrives, and returns the commits that no longer matter, whose probes are then cancelled.
    /// A commit with no prebuilt compiler has no record.
    pub fn probe_all(
        &self,
        commits: &[Oid],
        question: &Question,
        mut take: impl FnMut(Oid, Option<Record>) -> Result<Vec<Oid>>,
    ) -> Result<()> {
        let round = interrupt().child();
        let cancels: Vec<Cancel> = commits.iter().map(|_| round.child()).collect();
        thread::scope(|scope| {
            let (sender, results) = mpsc::channel();
            for ((&commit, checkout), cancel) in
                commits.iter().zip(self.assign(commits)).zip(&cancels)
            {
                let sender = sender.clone();
                scope.spawn(move || {
                    // The receiver is gone only after an error, which is the one to report.
                    let _ = sender.send((commit, self.probe(checkout, commit, question, cancel)));
                });
            }
            drop(sender);
            let taken: Result<()> = results.into_iter().try_for_each(|(commit, probe)| {
                let obsolete = match probe? {
                    Probe::Done(record) => take(commit, Some(*record))?,
                    Probe::NoPrebuilt => take(commit, None)?,
                    Probe::Cancelled => return Ok(()),
                };
                let running = commits.iter().zip(&cancels);
                running.filter(|(it, _)| obsolete.contains(it)).for_each(|(_, it)| it.cancel());
                Ok(())
            });
            round.cancel();
            taken
        })?;
        check_interrupt()
    }

    pub fn is_prebuilt(&self) -> bool {
        matches!(self.supply, Supply::Prebuilt(_))
    }

    /// A checkout for each commit: the one where it is already built, if any.
    fn assign(&self, commits: &[Oid]) -> Vec<&Checkout<'_>> {
        let mut order: Vec<&Checkout> = self.checkouts.iter().collect();
        for (place, &commit) in commits.iter().enumerate() {
            if let Some(holder) = order.iter().position(|it| it.holds(&self.stamp(commit))) {
                order.swap(place, holder);
            }
        }
        order
    }

    fn stamp(&self, commit: Oid) -> String {
        format!("{} {commit}", self.store.key())
    }

    fn probe(
        &self,
        checkout: &Checkout,
        commit: Oid,
        question: &Question,
        cancel: &Cancel,
    ) -> Result<Probe> {
        let (log, started) = (self.store.log(commit), Instant::now());
        let ending = match checkout.holds(&self.stamp(commit)) {
            true => Ending::Exit(0),
            false => self.supply(checkout, commit, cancel)?,
        };
        let build_time = started.elapsed();

        let result = match ending {
            Ending::Cancelled => None,
            Ending::Exit(0) => {
                checkout.set_stamp(&self.stamp(commit))?;
                let test = match self.test.clone() {
                    Test::Script(command) => Test::Script(checkout.at_root(command)),
                    Test::Command(command) => Test::Command(checkout.at_root(command)),
                    in_process => in_process,
                };
                let (module, timeout) = (self.input, question.timeout);
                let attempt = Attempt {
                    test: &test,
                    toolchain: None,
                    module,
                    timeout,
                    cancel: Some(cancel),
                    log: Some(&log),
                };
                self.check
                    .repeat(&attempt, (self.repeat, question.bug.as_ref()), self.tests)?
                    .map(|it| it.result)
            }
            // The next run asks again: a cache fills, and a network comes back.
            _ if self.is_prebuilt() => {
                fs::rename(&log, self.store.miss_log())
                    .with_context(|| format!("cannot rename {}", log.display()))?;
                return Ok(Probe::NoPrebuilt);
            }
            _ => Some(TestResult::Untestable("the build fails".into())),
        };
        let Some(result) = result else { return Ok(Probe::Cancelled) };
        let record = Record { result, build_time, test_time: started.elapsed() - build_time, log };
        if !matches!(record.result, TestResult::Killed) {
            self.store.save(commit, &record)?;
            checkout.set_stamp("")?;
        }
        Ok(Probe::Done(Box::new(record)))
    }

    /// Checks out `commit` and runs the command that gives it a compiler.
    fn supply(&self, checkout: &Checkout, commit: Oid, cancel: &Cancel) -> Result<Ending> {
        let (pool, log, is_prebuilt) = (&self.cx.pool, self.store.log(commit), self.is_prebuilt());
        File::create(&log).with_context(|| format!("cannot write {}", log.display()))?;
        // Another commit's prebuilt compiler must not pass for this one's.
        if !checkout.switch(pool, commit, cancel)?
            || is_prebuilt && !checkout.clean(pool, cancel)?
        {
            return Ok(Ending::Cancelled);
        }
        let (Supply::Build(line) | Supply::Prebuilt(line)) = self.supply;
        let command = checkout.at_root(Command::new(["sh", "-c", line]));
        let options = Options {
            no_memory_limit: true,
            grace: Some(BUILD_GRACE),
            local: is_prebuilt || line.is_empty(),
            stdout: Sink::File(log.clone()),
            stderr: Sink::File(log.clone()),
            cancel: Some(cancel.clone()),
            ..Options::default()
        };
        let mut run = pool.exec(&command, &options)?;
        // A build goes on from where it was stopped, so it is worth a second try.
        if machine_fault(&run).is_some() {
            run = pool.exec(&command, &options)?;
        }
        if let Some(cause) = machine_fault(&run) {
            bail!(
                "--{} cannot finish on {commit}: {cause}\n  log: {}\n\
                 That is no verdict. Mend it, and the same command goes on from here.",
                if is_prebuilt { "prebuilt" } else { "build" },
                log.display()
            );
        }
        self.supplied.fetch_add(u64::from(!is_prebuilt || run.success()), Ordering::Relaxed);
        Ok(run.ending)
    }
}
