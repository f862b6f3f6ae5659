//! The crash's judge, behind the tool's own word on each candidate.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};

use interestingness::{Failure, Kind, Options, Oracle, Strictness, Verdict};
use ir::Bytes;
use reducers::{Answer, Care, Cost, Judge, Proof, Ruling};

use super::conversion::lock;
use super::establish::generic;
use super::prefix::TRIES;
use super::tool::{Form, UNTHREADED};
use super::{MlirBug, test_of};
use crate::case::{
    Bug, Conversion, Established, Plan, SearchOptions, Searched, Searcher, Subject, Token,
};
use crate::trouble::{Result, Trouble};

struct MlirJudge<'a> {
    bug: &'a MlirBug,
    inner: &'a dyn Judge<Error = Trouble, CancelToken = Token>,
    /// How many passes must succeed on a candidate, so that it is the same one that fails.
    innocent: usize,
    /// The test needs the custom form, as a script that greps for it does.
    needs_custom: OnceLock<()>,
    valid: Mutex<HashMap<blake3::Hash, bool>>,
}

pub fn search(bug: &MlirBug, options: &SearchOptions, searcher: Searcher) -> Established<Searched> {
    // A script or a pattern is the user's own word on what the bug is.
    let is_held = matches!(bug.subject().oracle, Oracle::Signature(_));
    let count = if is_held { bug.failing_prefix()? } else { None };
    let mut crash = bug.crash.clone();
    let fast = count.map_or(bug.opt.whole(), |count| bug.opt.running(0..count));
    let fast = if bug.opt.is_tested { Some(fast) } else { bug.subject().case.test.invocation() };
    crash.fast_command = fast.map(|it| it.command());
    // An invalid candidate fails in a thousand ways, none of which is worth keeping.
    crash.search(&SearchOptions { beside: None, ..*options }, &mut |plan: Plan| {
        let innocent = count.map_or(0, |it| it.saturating_sub(1));
        let (needs_custom, valid) = Default::default();
        let judge = MlirJudge { bug, inner: plan.judge, innocent, needs_custom, valid };
        let start = Some(judge.start()?);
        searcher(Plan { judge: &judge, start, function: None, reads_text: false, ..plan })
    })
}

impl MlirJudge<'_> {
    /// The plainest form of the input that still shows the bug.
    fn start(&self) -> Result<Bytes> {
        let (bug, input) = (self.bug, &self.bug.subject().case.input);
        let tries = if bug.subject().failure.is_silent_fault() { TRIES } else { 1 };
        for needs_custom in [false, true] {
            if needs_custom {
                self.needs_custom.get_or_init(|| ());
            }
            for has_locations in [false, true] {
                let text = match has_locations {
                    true => {
                        generic(&bug.opt, &input.bytes, Form { has_locations, ..Form::GENERIC })?
                            .unwrap_or_default()
                            .into()
                    }
                    false => bug.editable(&input.bytes)?,
                };
                let text = bug.without_idle_reproducer(text)?;
                // The tool printed it, and the first passes are known to take it.
                lock(&self.valid).insert(blake3::hash(&text), true);
                for _ in 0..tries {
                    if self.confirm(&text, Proof::Step, &Token::default())?.answer.is_interesting()
                    {
                        return Ok(text);
                    }
                }
            }
        }
        bail!(
            "the failure goes away once {} has read {} and printed it again",
            bug.opt.program().display(),
            input.path.display()
        )
    }

    /// `None` if the run was cancelled.
    fn is_valid(&self, text: &[u8], token: &Token) -> Result<Option<bool>> {
        let hash = blake3::hash(text);
        if let Some(known) = lock(&self.valid).get(&hash) {
            return Ok(Some(*known));
        } else if !self.bug.subject().limits.verify {
            return Ok(Some(true));
        }
        let options = Options { cancel: Some(token.0.clone()), ..self.bug.forked(self.innocent) };
        let is_valid =
            self.bug.opt.print_with(text, self.innocent, Form::GENERIC, &options)?.is_ok();
        Ok((!token.0.is_cancelled()).then(|| *lock(&self.valid).entry(hash).or_insert(is_valid)))
    }

    /// The answer for a candidate that is not known to be valid.
    fn objection(&self, text: &[u8], token: &Token) -> Result<Option<Ruling>> {
        Ok(match self.is_valid(text, token)? {
            Some(true) => None,
            // Reducers only guess at a dialect's rules, so this is no fault of theirs.
            Some(false) => Some(Answer::No.into()),
            None => Some(Answer::Cancelled.into()),
        })
    }

    /// Where several functions crash at once, the second crash cuts the first one's stack dump
    /// short. The user's command must then crash, and one thread alone must show the bug.
    fn crashes_on_many_threads(&self, text: &[u8]) -> Result<bool> {
        let (MlirBug { opt, .. }, subject) = (self.bug, self.bug.subject());
        let is_threaded = opt.is_tested && !opt.needs_threads && !opt.flags.has(&UNTHREADED[2..]);
        let Oracle::Signature(bug @ Failure { kind: Kind::Crash, .. }) = &subject.oracle else {
            return Ok(false);
        };
        let run = |test| opt.cx.pool.run(test, text, &subject.options());
        Ok(is_threaded
            && Failure::of(&run(&subject.case.test)?).is_some_and(|it| it.signal == bug.signal)
            && subject.oracle.judge(&run(&test_of(&opt.whole()))?, Strictness::SameSite)
                == Verdict::Shows)
    }

    fn checked(&self, text: &[u8], mut ruling: Ruling, token: &Token) -> Result<Ruling> {
        if !ruling.answer.is_interesting() {
            return Ok(ruling);
        }
        // Only `confirm` keeps the custom form for saving.
        if self.needs_custom.get().is_some() {
            ruling.answer = Answer::Likely;
        }
        Ok(self.objection(text, token)?.unwrap_or(ruling))
    }

    fn custom(&self, text: &[u8]) -> Result<Option<Vec<u8>>> {
        let options =
            Options { forked: self.needs_custom.get().is_some(), ..self.bug.opt.limits() };
        Ok(self.bug.opt.print_with(text, 0, Form::CUSTOM.of(text), &options)?.ok())
    }
}

impl Judge for MlirJudge<'_> {
    type Error = Trouble;
    type CancelToken = Token;

    fn guess(&self, text: &[u8], care: Care, token: &Token) -> Result<Ruling> {
        let Subject { case, failure, oracle, .. } = self.bug.subject();
        if self.needs_custom.get().is_some() {
            let Some(custom) = self.custom(text)? else { return Ok(Answer::No.into()) };
            return self.checked(text, self.inner.guess(&custom, care, token)?, token);
        } else if case.test.is_script() {
            return self
                .objection(text, token)?
                .map_or_else(|| self.inner.guess(text, care, token), Ok);
        }
        let mut ruling = self.inner.guess(text, care, token)?;
        // Hardly any invalid candidate crashes at the very same instruction, and `confirm` checks.
        if failure.site.is_some() && oracle.pattern().is_none() && ruling.answer.is_interesting() {
            ruling.answer = Answer::Likely;
            return Ok(ruling);
        }
        self.checked(text, ruling, token)
    }

    fn confirm(&self, text: &[u8], proof: Proof, token: &Token) -> Result<Ruling> {
        if let Some(objection) = self.objection(text, token)? {
            return Ok(objection);
        }
        let needs_custom = self.needs_custom.get().is_some();
        if (needs_custom || proof == Proof::Result)
            && let Some(custom) = self.custom(text)?
            // Some dialects print what they cannot read.
            && self.is_valid(&custom, token)? == Some(true)
        {
            let ruling = self.inner.confirm(&custom, proof, token)?;
            if ruling.answer == Answer::Yes {
                self.bug.saved.note(text, custom);
                return Ok(ruling);
            }
        }
        if needs_custom {
            return Ok(Answer::No.into());
        }
        let ruling = self.inner.confirm(text, proof, token)?;
        let is_doubted = ruling.answer == Answer::No && proof == Proof::Step;
        Ok(if is_doubted && self.crashes_on_many_threads(text)? {
            Answer::Yes.into()
        } else {
            ruling
        })
    }

    fn cost(&self) -> Cost {
        self.inner.cost()
    }
}
