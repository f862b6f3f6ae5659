//! Takes what is the user's own out of a module before it is reduced, since a report that is cut
//! short holds that module.

use interestingness::{Strictness, Verdict};
use ir::Cleanup;
use reducers::minimize;

use super::MlirBug;
use super::conversion::read;
use super::tool::Form;
use crate::case::{Bug, Conversion, Subject};
use crate::report::Scrubber;
use crate::trouble::Result;

/// The reducers see to what is left after this many tries, or fewer where each costs a timeout.
const MOST_TRIES: usize = 48;
const MOST_SLOW_TRIES: usize = 8;

impl MlirBug {
    pub(super) fn anonymous(&self) -> Result<Option<Self>> {
        let Subject { case, oracle, failure, .. } = self.subject();
        let module = read(&self.without_idle_reproducer(self.editable(&case.input.bytes)?)?)?;
        let parts = module.private_parts();
        let mut tries = if failure.is_runaway() { MOST_SLOW_TRIES } else { MOST_TRIES };
        let mut best = None;
        let mut holds_with = |kept: &[usize]| -> Result<bool> {
            let Some(left) = tries.checked_sub(1) else { return Ok(false) };
            tries = left;
            let edits = (0..parts.len()).filter(|at| !kept.contains(at)).flat_map(|at| &parts[at]);
            let text = module.apply(&Vec::from_iter(edits), Cleanup::Minimal).print();
            let Ok(custom) = self.opt.print(&text, 0, Form::CUSTOM)? else { return Ok(false) };
            let run = || self.opt.cx.pool.run(&case.test, &custom, &self.subject().options());
            // Threads may cut a stack dump short, and `alike` has the last word.
            let holds = custom == case.input.bytes
                || oracle.judge(&run()?, Strictness::AcrossBuilds) == Verdict::Shows;
            best = holds.then_some(custom).or(best.take());
            Ok(holds)
        };
        if !holds_with(&[])? {
            minimize((0..parts.len()).collect(), holds_with)?;
        }
        match best.filter(|it| *it != case.input.bytes) {
            Some(text) => self.alike(case.on(&text), &Scrubber::default()),
            None => Ok(None),
        }
    }
}
