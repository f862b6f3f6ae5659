//! Gets a small start for a crash that moves when the same source is compiled in another way.
//!
//! A compiler that reads uninitialised or freed memory fails wherever the garbage leads it. Held to
//! one place, the search would lose most edits to chance, each at the price of parsing the headers.
//! So a first search takes either place, and saves nothing. The real one then starts from the
//! smallest of its candidates that your test accepts.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use interestingness::{Failure, Options, Oracle, Pool};
use reducers::{Agenda, Answer, Care, Counts, Judge, Observer, Proof, Rewriter, Ruling, Stage};
use source::{Unit, split_headers};

use super::{Compile, GoodClang};
use crate::bugs::crash::Crash;
use crate::case::{SearchOptions, Token};
use crate::trouble::{Result, Trouble, check_interrupt};

/// Of candidates whose lengths are within this factor, one is kept.
const SIZE_STEP: f64 = 1.05;

pub struct Moving<'a> {
    pub compile: &'a Compile,
    /// As the user sees it, and as `compile` shows it.
    pub failures: [&'a Failure; 2],
    pub good: Option<&'a GoodClang>,
}

struct EitherPlace<'a> {
    moving: &'a Moving<'a>,
    pool: &'a Pool,
    options: Options,
    /// The candidates that failed as the user sees it, by their size.
    found: Mutex<BTreeMap<u32, Vec<u8>>>,
}

impl Moving<'_> {
    /// Smallest first.
    pub fn starts(&self, crash: &Crash, options: &SearchOptions) -> Result<Vec<Vec<u8>>> {
        crash.cx.note("the crash moves with the layout of memory, so a first search follows it");
        let patience = crash.subject.first.run.cpu * 10;
        let judge = EitherPlace {
            moving: self,
            pool: &crash.cx.pool,
            options: Options { dump_on_timeout: false, ..Options::timeout(patience) },
            found: Mutex::default(),
        };
        let mut agenda = Agenda::<Unit>::new(options.threads.current_num_threads());
        agenda.reducers.retain(|it| it.stage < Stage::Types);
        (agenda.deadline, agenda.most_sweeps) = (options.deadline, Some(0));
        let input = Unit::read(&crash.subject.case.input.bytes);
        reducers::reduce(input, &agenda, &judge, &Nothing, &mut Nothing, options.threads)?;
        Ok(judge.found.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().collect())
    }
}

impl Judge for EitherPlace<'_> {
    type Error = Trouble;
    type CancelToken = Token;

    fn guess(&self, text: &[u8], _: Care, token: &Token) -> Result<Ruling> {
        let Moving { compile, failures, good } = self.moving;
        let options = Options { cancel: Some(token.0.clone()), ..self.options.clone() };
        let run = compile.run(self.pool, text, &options)?;
        check_interrupt()?;
        if token.0.is_cancelled() {
            return Ok(Answer::Cancelled.into());
        }
        let [is_own, is_moved] = failures.map(|it| Oracle::Signature(it.clone()).is_shown_by(&run));
        if !(is_own || is_moved) || !good.map_or(Ok(true), |it| it.accepts(self.pool, text))? {
            return Ok(Answer::No.into());
        }
        if is_own && split_headers(text).is_none() {
            let mut found = self.found.lock().unwrap_or_else(PoisonError::into_inner);
            found.insert((text.len() as f64).log(SIZE_STEP) as u32, text.to_vec());
        }
        Ok(Answer::Yes.into())
    }

    /// Nothing rests on this search.
    fn confirm(&self, _: &[u8], _: Proof, _: &Token) -> Result<Ruling> {
        Ok(Answer::Yes.into())
    }
}

struct Nothing;

impl Rewriter for Nothing {
    fn rewrite(&self, _: &[u8], _: &str) -> Option<Vec<u8>> {
        None
    }
}

impl Observer<Trouble> for Nothing {
    fn confirmed(&mut self, _: &[u8], _: Counts) -> Result<()> {
        Ok(())
    }
}
