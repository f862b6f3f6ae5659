//! Goes between the generic form and the custom one, and runs the passes that prepare the bug.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use interestingness::Options;
use ir::Bytes;
use reducers::Rewriter;

use super::MlirBug;
use super::establish::generic;
use super::prefix::TRIES;
use super::tool::Form;
use crate::case::{Bug, Conversion, Subject};
use crate::trouble::{Explain, Result, Trouble};

/// With fewer passes before the culprit, half of them are not worth a try of their own.
const MANY_PASSES: usize = 6;

/// The custom form of each generic text on which the test has confirmed that form.
#[derive(Default)]
pub struct Saved(Mutex<HashMap<blake3::Hash, Vec<u8>>>);

impl Saved {
    pub fn note(&self, generic: &[u8], custom: Vec<u8>) {
        lock(&self.0).insert(blake3::hash(generic), custom);
    }
}

pub fn read(text: &[u8]) -> Result<mlir::Module> {
    let unread = |error| Trouble::Unable(format!("cannot read the generic form: {error}"));
    mlir::Module::read(text).map_err(unread)
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl MlirBug {
    /// The search may end without proving its result again, and so without trying this form.
    pub(super) fn in_custom_form(&self, text: &[u8]) -> Result<Option<Vec<u8>>> {
        let Subject { case, oracle, failure, .. } = self.subject();
        if self.saved(text).is_none()
            && let Ok(custom) = self.opt.print(text, 0, Form::CUSTOM.of(text))?
            && self.opt.print(&custom, 0, Form::GENERIC)?.is_ok()
        {
            let (pool, options) = (&self.opt.cx.pool, self.subject().options());
            for _ in 0..if failure.is_silent_fault() { TRIES } else { 1 } {
                if !oracle.is_shown_by(&pool.run(&case.test, &custom, &options)?) {
                    return Ok(None);
                }
            }
            self.saved.note(text, custom);
        }
        Ok(self.saved(text))
    }

    /// A pipeline that the test does not run has no place in the result.
    pub(super) fn without_idle_reproducer(&self, text: Bytes) -> Result<Bytes> {
        let is_idle = memchr::memmem::find(&text, mlir::Reproducer::KEY.as_bytes()).is_some()
            && !super::reproducer::is_run_by(&self.subject().case.test);
        Ok(if is_idle { read(&text)?.without_reproducer().print().into() } else { text })
    }

    /// For runs of the first `count` passes on candidate after candidate, one of which may hang.
    pub(super) fn forked(&self, count: usize) -> Options {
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
