//! The crash's judge, behind the tool's own word on each candidate.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use interestingness::{Options, Oracle};
use ir::Bytes;
use reducers::{Answer, Care, Cost, Judge, Proof, Rewriter, Ruling};

use super::MlirBug;
use super::establish::generic;
use super::prefix::TRIES;
use super::tool::Form;
use crate::case::{
    Bug, Conversion, Established, Plan, SearchOptions, Searched, Searcher, Subject, Token,
};
use crate::trouble::{Explain, Result, Trouble};

/// With fewer passes before the culprit, half of them are not worth a try of their own.
const MANY_PASSES: usize = 6;

/// The custom form of each generic text on which the test has confirmed that form.
#[derive(Default)]
pub struct Saved(Mutex<HashMap<blake3::Hash, Vec<u8>>>);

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

pub fn read(text: &[u8]) -> Result<mlir::Module> {
    let unread = |error| Trouble::Unable(format!("cannot read the generic form: {error}"));
    mlir::Module::read(text).map_err(unread)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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
                lock(&self.bug.saved.0).insert(blake3::hash(text), custom);
                return Ok(ruling);
            }
        }
        if needs_custom { Ok(Answer::No.into()) } else { self.inner.confirm(text, proof, token) }
    }

    fn cost(&self) -> Cost {
        self.inner.cost()
    }
}

impl MlirJudge<'_> {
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
}

impl MlirBug {
    /// A pipeline that the test does not run has no place in the result.
    pub(super) fn without_idle_reproducer(&self, text: Bytes) -> Result<Bytes> {
        let is_idle = memchr::memmem::find(&text, mlir::Reproducer::KEY.as_bytes()).is_some()
            && !super::reproducer::is_run_by(&self.subject().case.test);
        Ok(if is_idle { read(&text)?.without_reproducer().print().into() } else { text })
    }

    /// For runs of the first `count` passes on candidate after candidate, one of which may hang.
    fn forked(&self, count: usize) -> Options {
        let limits =
            if count > 0 { Options::timeout(self.prefixes().timeout) } else { self.opt.limits() };
        Options { forked: true, dump_on_timeout: false, ..limits }
    }
}

impl Conversion for MlirBug {
    fn editable(&self, text: &[u8]) -> Result<Bytes> {
        let is_input = *text == self.subject().case.input.bytes;
        if let Some(known) = self.generic.get().filter(|_| is_input) {
            return Ok(known.clone());
        }
        let form = if is_input { Form::GENERIC } else { Form::GENERIC.of(text) };
        let printed = generic(&self.opt, text, form)?.ok();
        let printed =
            printed.with_context(|| format!("{} cannot read it", self.opt.program().display()))?;
        Ok(if is_input {
            self.generic.get_or_init(|| printed.into()).clone()
        } else {
            printed.into()
        })
    }

    fn saved(&self, text: &[u8]) -> Option<Vec<u8>> {
        lock(&self.saved.0).get(&blake3::hash(text)).cloned()
    }

    /// Each is a number of passes.
    fn pipelines(&self) -> Result<Vec<String>> {
        let before = self.failing_prefix()?.map_or(0, |it| it.saturating_sub(1));
        let counts =
            [(before > 0).then_some(before), (before >= MANY_PASSES).then_some(before / 2)];
        Ok(counts.iter().flatten().map(usize::to_string).collect())
    }
}

impl Rewriter for MlirBug {
    /// Trouble of our own also meets the next test, which reports it.
    fn rewrite(&self, text: &[u8], passes: &str) -> Option<Vec<u8>> {
        let count = passes.parse().ok()?;
        self.opt.print_with(text, count, Form::GENERIC.of(text), &self.forked(count)).ok()?.ok()
    }
}
