//! How long each kind of run may take.

use std::time::Duration;

use interestingness::{Cancel, Ending, Options, Run};

use super::Referee;
use crate::reduce::wait::Trial;

/// A candidate that takes this many times longer than the input is not heading for the same crash.
const PATIENCE: u32 = 10;
const LEAST_PATIENCE: Duration = Duration::from_millis(500);

impl Referee<'_> {
    pub(super) fn options(&self, cancel: &Cancel) -> Options {
        Options { cancel: Some(cancel.clone()), ..self.job.subject.options() }
    }

    /// The options under which a compiler runs to its end, or outlasts the timeout by a margin.
    pub(super) fn uncut(&self, trial: Trial, cancel: &Cancel) -> Options {
        let Some(limit) = self.wait().and_then(|wait| wait.limit(trial)) else {
            return self.options(cancel);
        };
        let Options { cpu_limit, wall_limit, dump_on_timeout, .. } = Options::timeout(limit);
        Options { cpu_limit, wall_limit, dump_on_timeout, ..self.options(cancel) }
    }

    /// The options for a quick guess: cut early for a hang, and short of patience for anything else.
    pub(super) fn quick(&self, text: &[u8], cancel: &Cancel) -> Options {
        let (subject, options) = (self.job.subject, self.options(cancel));
        let Some(wait) = self.wait() else {
            let patience = (subject.baseline.cpu.max(subject.baseline.wall) * PATIENCE)
                .max(LEAST_PATIENCE)
                .min(subject.timeout);
            // A corrupted heap can deadlock a crashing compiler, which then uses no CPU at all.
            return Options {
                cpu_limit: Some(patience),
                wall_limit: Some(patience * 2),
                dump_on_timeout: false,
                ..options
            };
        };
        match wait.cut(text.len()) {
            Some(cut) => Options { cpu_limit: Some(cut), dump_on_timeout: false, ..options },
            None => self.uncut(Trial::Guess, cancel),
        }
    }

    pub(super) fn is_cut(&self, run: &Run, options: &Options) -> bool {
        let met_the_cut =
            !options.dump_on_timeout && options.cpu_limit.is_some_and(|cut| run.cpu >= cut);
        self.wait().is_some() && run.ending == Ending::TimedOut && met_the_cut
    }
}
