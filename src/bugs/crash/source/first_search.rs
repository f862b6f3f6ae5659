//! Gets a source with headers small on the fast test alone, as a start for the real search.
//!
//! Many crashes of a release build read uninitialised or freed memory, so precompiled headers make
//! them come, go or move. To confirm each step would lose most of them to chance, each at the price
//! of parsing the headers. So this search never rolls back. Your test is then given its candidates,
//! the smallest first, and the real search starts from the first that it accepts.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::HumanCount;
use interestingness::{Failure, Options, Oracle};
use reducers::{Agenda, Answer, Care, Counts, Judge, Observer, Proof, Rewriter, Ruling, Stage};
use source::Unit;

use super::{Compile, GoodClang};
use crate::bugs::crash::Crash;
use crate::case::{SearchOptions, Ticker, Token};
use crate::files::write_atomically;
use crate::trouble::{Result, Trouble, check_interrupt};

/// A candidate may take this many times as long as the input, for its size.
const GUESS_PATIENCE: f64 = 3.0;
/// The test runs once in this many times its own time.
const PATIENCE: u32 = 10;
const LEAST_PATIENCE: Duration = Duration::from_secs(1);
/// Of candidates up to this many bytes, more are kept, as they are cheap to try.
const SMALL: usize = 2000;

pub struct FirstSearch<'a> {
    pub crash: &'a Crash,
    pub options: &'a SearchOptions<'a>,
    pub compile: &'a Compile,
    /// As the user sees it, and as `compile` shows it on the same input.
    pub failures: [&'a Failure; 2],
    pub good: Option<&'a GoodClang>,
    pub tests: &'a AtomicU64,
}

struct Guesses<'a> {
    search: &'a FirstSearch<'a>,
    /// The candidates that failed as the user sees it, one for each range of sizes.
    found: Mutex<BTreeMap<u32, Vec<u8>>>,
}

/// Saves the best candidate now and then, if the test accepts it.
struct Progress<'a> {
    search: &'a FirstSearch<'a>,
    ticker: Option<Box<dyn Ticker>>,
    logged: usize,
    saved: Option<Instant>,
}

impl FirstSearch<'_> {
    /// The crash on the smallest candidate that shows it.
    pub fn run(&self) -> Result<Option<Crash>> {
        let Self { crash, options, .. } = self;
        let mut agenda = Agenda::<Unit>::new(options.threads.current_num_threads());
        agenda.reducers.retain(|it| it.stage < Stage::Types);
        (agenda.deadline, agenda.most_sweeps) = (options.deadline, Some(0));
        agenda.save_within = Some(LEAST_PATIENCE);
        let guesses = Guesses { search: self, found: Mutex::default() };
        let ticker = crash.cx.ticker("reducing the code after the headers".into());
        let mut progress = Progress { search: self, ticker, logged: usize::MAX, saved: None };
        let input = Unit::read(&crash.subject.case.input.bytes);
        reducers::reduce(input, &agenda, &guesses, &guesses, &mut progress, options.threads)?;
        drop(progress);
        let found = guesses.found.into_inner().unwrap_or_else(PoisonError::into_inner);
        found.values().find_map(|text| crash.on_source(text).transpose()).transpose()
    }

    fn patience(&self) -> Duration {
        (self.crash.subject.first.run.cpu * PATIENCE).max(LEAST_PATIENCE)
    }
}

impl Judge for Guesses<'_> {
    type Error = Trouble;
    type CancelToken = Token;

    fn guess(&self, text: &[u8], _: Care, token: &Token) -> Result<Ruling> {
        let FirstSearch { crash, compile, failures, good, tests, .. } = self.search;
        let share = text.len() as f64 / crash.subject.case.input.bytes.len().max(1) as f64;
        let patience = crash.subject.first.run.cpu.mul_f64(share.min(1.0) * GUESS_PATIENCE);
        let (cancel, limits) =
            (Some(token.0.clone()), Options::timeout(patience.max(LEAST_PATIENCE)));
        let run = compile.run(
            &crash.cx.pool,
            text,
            &Options { cancel, dump_on_timeout: false, ..limits },
        )?;
        tests.fetch_add(1, Relaxed);
        check_interrupt()?;
        if token.0.is_cancelled() {
            return Ok(Answer::Cancelled.into());
        }
        let [is_own, is_moved] = failures.map(|it| Oracle::Signature(it.clone()).is_shown_by(&run));
        if !(is_own || is_moved) || !good.map_or(Ok(true), |it| it.accepts(&crash.cx.pool, text))? {
            return Ok(Answer::No.into());
        }
        if is_own {
            let step: f64 = if text.len() <= SMALL { 1.03 } else { 1.3 };
            let range = (text.len() as f64).log(step) as u32 + u32::from(text.len() > SMALL) * 1000;
            self.found.lock().unwrap_or_else(PoisonError::into_inner).insert(range, text.to_vec());
        }
        Ok(Answer::Likely.into())
    }

    /// Nothing rests on it.
    fn confirm(&self, _: &[u8], _: Proof, _: &Token) -> Result<Ruling> {
        Ok(Answer::Yes.into())
    }
}

impl Rewriter for Guesses<'_> {
    fn rewrite(&self, _: &[u8], _: &str) -> Option<Vec<u8>> {
        None
    }
}

impl Observer<Trouble> for Progress<'_> {
    fn confirmed(&mut self, text: &[u8], _: Counts) -> Result<()> {
        let FirstSearch { crash, options, .. } = self.search;
        let is_due = self.saved.is_none_or(|it| it.elapsed() >= self.search.patience());
        if let Some(path) = options.beside.filter(|_| is_due) {
            if crash.on_source(text)?.is_some() {
                write_atomically(path, text)?;
            }
            self.saved = Some(Instant::now());
        }
        Ok(())
    }

    fn tested(&mut self, reducer: &'static str, Counts { instructions: tokens, .. }: Counts) {
        let is_due = tokens < self.logged / 4 * 3;
        self.logged = if is_due { tokens } else { self.logged };
        let tests = self.search.tests.load(Relaxed);
        let status = || format!("{} tokens | {reducer} | {tests} tests", HumanCount(tokens as u64));
        self.ticker.iter_mut().for_each(|it| it.update(&status, is_due));
    }
}
