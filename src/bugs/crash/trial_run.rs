//! The fast test's run on the input, which tells what a script keeps to itself, and whether a
//! command's fast test shows the bug.

use std::time::Duration;

use interestingness::{Cancel, Command, Ending, Options, Pool, Run};

use super::fast_test::FastTest;
use crate::case::Input;
use crate::trouble::Result;

/// A script that ends sooner than this is not waiting for a hang.
pub const SHORTEST_HANG: Duration = Duration::from_millis(400);
const SHORTEST_TRIAL: Duration = Duration::from_millis(1600);
/// What a byte of input adds to the limit of a trial run that cannot go by the script's time.
const PER_BYTE: Duration = Duration::from_nanos(250);

#[derive(Clone, Debug)]
pub struct TrialRun {
    pub fast_test: FastTest,
    pub run: Run,
}

impl TrialRun {
    /// Makes a trial run of the first compiler that a script is seen to start before `script_ended`. It
    /// goes on until `cancel`.
    pub fn beside_script(
        pool: &Pool,
        input: &Input,
        script_ended: &Cancel,
        cancel: &Cancel,
    ) -> Result<Option<Self>> {
        let compiler = pool.await_compiler(script_ended);
        compiler.map_or(Ok(None), |it| Self::until(pool, input, &it, cancel))
    }

    /// Makes a trial run of `compiler`, which counts as a hang if it lasts until `cancel`.
    pub fn until(
        pool: &Pool,
        input: &Input,
        compiler: &Command,
        cancel: &Cancel,
    ) -> Result<Option<Self>> {
        let options = Options {
            cancel: Some(cancel.clone()),
            expires_on_cancel: true,
            dump_on_timeout: true,
            ..Options::default()
        };
        FastTest::of(compiler, input).map_or(Ok(None), |it| Self::of(pool, input, it, options))
    }

    /// How long a trial run that began with `script` may go on after it.
    pub fn overtime(input: &Input, script: &Run) -> Duration {
        match script.observed_timeout() {
            Some(_) if script.wall >= SHORTEST_HANG => Duration::ZERO,
            _ => {
                let least = SHORTEST_TRIAL + PER_BYTE.mul_f64(input.bytes.len() as f64);
                (limit_after(script).max(least) * 9 / 8).saturating_sub(script.wall)
            }
        }
    }

    /// The run for the compiler that `script` tried last: `early` if that will do, or else a new one.
    pub fn after_script(
        pool: &Pool,
        input: &Input,
        script: &Run,
        early: Option<Self>,
        allow_broken_debug_info: bool,
    ) -> Result<Option<Self>> {
        let Some(command) = script.observed_compiler() else { return Ok(None) };
        let options = Options { allow_broken_debug_info, ..options_after(script) };
        let will_do = |early: &Self| {
            early.fast_test.invocation.command() == command
                && early.run.ending != Ending::Cancelled
                && (early.run.ending != Ending::TimedOut
                    || Some(early.run.cpu) >= options.cpu_limit)
        };
        if let Some(early) = early.filter(will_do) {
            return Ok(Some(early));
        }
        FastTest::of(&command, input)
            .map_or(Ok(None), |fast_test| Self::of(pool, input, fast_test, options))
    }

    /// The same in a fork of the compiler, unless this was one.
    pub fn forked(self, pool: &Pool, input: &Input, script: &Run) -> Result<Option<Self>> {
        if !self.fast_test.give_up_library() {
            return Ok(None);
        }
        let options = Options { allow_broken_debug_info: true, ..options_after(script) };
        Self::of(pool, input, self.fast_test, options)
    }

    fn of(
        pool: &Pool,
        input: &Input,
        fast_test: FastTest,
        options: Options,
    ) -> Result<Option<Self>> {
        let options = Options { want_output: fast_test.invocation.prints_product(), ..options };
        Ok(fast_test.run(pool, &input.bytes, &options)?.map(|run| Self { fast_test, run }))
    }
}

fn options_after(script: &Run) -> Options {
    Options::timeout(limit_after(script))
}

/// A compile that takes this long is one that the script has not waited for.
fn limit_after(script: &Run) -> Duration {
    match script.observed_timeout() {
        _ if script.wall < SHORTEST_HANG => SHORTEST_TRIAL,
        Some(timeout) => timeout.min(script.cpu).max(SHORTEST_HANG) * 4 / 5,
        None => script.wall * 3 / 2,
    }
}
