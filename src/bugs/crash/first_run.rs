//! The first run: checks that the input is valid and fails, and learns how.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use interestingness::{
    Cancel, Command, Ending, Failure, Invocation, Kind, Options, Oracle, Run, Strictness, Test,
    Tool, Toolchain, Verdict,
};

use super::Crash;
use super::fast_test::{FastTest, verifies_input};
use super::trial_run::TrialRun;
use crate::case::{
    Case, Context, Established, FirstRuns, Limits, NoBug, Reader, Reading, Subject, is_sent,
    lacks_program, said_of_command, suitable,
};
use crate::parallel::{each, join};
use crate::trouble::{Result, Trouble};

const SHORTEST_SCRIPT_TIMEOUT: Duration = Duration::from_secs(5);
const QUICK: Duration = Duration::from_secs(1);
const RUNS_FOR_COMPLAINT: usize = 4;
const RUNS_OF_A_QUICK_SCRIPT: u64 = 4;
/// Until the first run has ended, nobody knows whether memory holds two of a larger input.
const LARGEST_TO_TRY: usize = 16 << 20;
const SCRIPT_TIMEOUT_FACTOR: u32 = 10;

#[derive(Clone, Copy)]
struct FirstRun<'a>(&'a Context);

/// What the first run, and what ran beside it, showed.
struct Opening {
    run: Run,
    count: u64,
    reading: Reading,
    early: Option<TrialRun>,
}

/// `reading` is what the case's toolchain is already known to make of the input. Without a
/// toolchain, the test's own is used, or the first that accepts the input.
pub fn first_run(case: Case, reading: Reading, cx: &Context) -> Established<Crash> {
    match FirstRun(cx).establish(case, reading) {
        // libLLVM does not know the target, a pass or a flag.
        Err(Trouble::Run(interestingness::Error::Llvm(said))) => answer!(Refused, "{said}"),
        established => established,
    }
}

impl FirstRun<'_> {
    fn establish(self, case: Case, reading: Reading) -> Established<Crash> {
        let cx @ Context { pool, request, .. } = self.0;
        let toolchain = case.toolchain.or_else(|| case.test.toolchain());
        let case = Case { toolchain, test: case.test.reading(Some(case.input.format)), ..case };
        let (input, test) = (&case.input, &case.test);
        let oracle = Oracle::new(test, request.pattern.clone());
        let mut mir_flags = match test {
            Test::Command(command) => Invocation::parse(command).target_flags(),
            _ => request.mir_flags.clone(),
        };
        let Opening { mut run, count, mut reading, early } =
            established!(self.open(&case, &oracle, reading, &mir_flags));

        let observed = run.observed_command();
        let (mut toolchain, mut trial_run) = (case.toolchain.clone(), None);
        if let Some(command) = observed.as_ref().filter(|_| mir_flags.is_empty()) {
            mir_flags = Invocation::parse(command).target_flags();
        }
        let reader = Reader { cx, input, mir_flags: &mir_flags };
        if toolchain.is_none() && !input.format.is_mlir() {
            if self.makes_trial_run(&case) && run.success() {
                trial_run = TrialRun::after_script(pool, input, &run, early, false)?;
                trial_run.take_if(|it| matches!(it.run.ending, Ending::Invalid(_)));
            }
            (toolchain, reading) =
                established!(self.toolchain_behind(&run, trial_run.as_ref(), &reader));
        } else {
            trial_run = early.filter(|_| !test.is_script());
        }
        if let Ending::Invalid(why) = &run.ending {
            return Ok(Err(reader.refusal(toolchain.as_ref(), why)));
        }
        let (module, options) =
            ((&input.bytes[..], toolchain.as_ref()), self.options(test, &oracle));
        if pool.is_refusal(test, module, (&run, &oracle), &options)? {
            return Ok(Err(NoBug::refused_command(&said_of_command(&run))));
        }

        let outlasts_margin = self.has_margin(test) && run.ending == Ending::TimedOut;
        let timeout = self.settle_timeout(test, &mut run);
        let Some(failure) = oracle.failure_in(&run) else {
            return Ok(Err(no_failure(&case, &oracle, &run)));
        };
        if input.format.is_source() && request.pattern.is_none() && failure.is_diagnostic(&run) {
            let advice = "To reduce it all the same, give a part of its text to --match";
            answer!(
                OrdinaryError,
                "this is an ordinary error, not one in clang. {advice}:\n{}",
                run.excerpt()
            );
        }
        let limits = Limits {
            timeout,
            verify: matches!(reading, Reading::Valid | Reading::BrokenDebugInfo),
            skip_verify: self.trusts_anything(test),
            // Unless a verifier has found the debug info sound, it may have come broken.
            broken_debug_info: !matches!(reading, Reading::Valid),
            mir_flags,
        };
        let (case, oracle) = (Case { toolchain, ..case }, oracle.held_to(&failure));
        let first = FirstRuns { run, outlasts_margin, observed, count };
        let subject = Subject { case, failure, oracle, limits, first };
        let establish = Arc::new(|case, cx: &Context| first_run(case, Reading::Unchecked, cx));
        Ok(Ok(Crash {
            subject,
            establish,
            cx: cx.clone(),
            fast_command: None,
            trial_run,
            helpers: None,
            validity: Default::default(),
        }))
    }

    /// Runs the test, while the input is verified or a script's compiler is tried.
    fn open(
        self,
        case: &Case,
        oracle: &Oracle,
        reading: Reading,
        mir_flags: &[String],
    ) -> Established<Opening> {
        let (cx @ Context { pool, request, .. }, input) = (self.0, &case.input);
        let reader = Reader { cx, input, mir_flags };
        let (cancel, ended) = (Cancel::new(), Cancel::new());
        let unread = matches!(reading, Reading::Unchecked) && !request.no_verify;
        let judge = case.toolchain.as_ref().filter(|_| unread);
        let is_checked_by_run = judge.is_some_and(|judge| runs_verifier(case, judge));
        let (tried, checked, early) = std::thread::scope(|scope| {
            let command = self.command_to_try(case).filter(|_| is_checked_by_run);
            let check = judge.filter(|_| command.is_none()).map(|toolchain| {
                scope.spawn(|| {
                    let checked = match is_checked_by_run {
                        true => reader.warm_up(toolchain),
                        false => reader.check(toolchain),
                    };
                    if matches!(checked, Ok(Reading::Invalid(_)) | Err(_)) {
                        cancel.cancel();
                    }
                    checked
                })
            });
            let (trying, tried_out) = mpsc::channel::<()>();
            let tries_script = self.makes_trial_run(case) && cx.jobs > 1;
            let (ended, cancel) = (&ended, &cancel);
            let early = (tries_script || command.is_some()).then(|| {
                scope.spawn(move || {
                    let _until_done = trying;
                    match command {
                        Some(command) => TrialRun::until(pool, input, command, cancel),
                        None => TrialRun::beside_script(pool, input, ended, cancel),
                    }
                })
            });
            let tried = self.run(case, oracle, cancel);
            ended.cancel();
            if early.is_some() {
                let overtime = match &tried {
                    Ok((run, _)) if tries_script && run.success() => TrialRun::overtime(input, run),
                    Ok((run, _))
                        if !tries_script && run.ending.is_own() && oracle.is_shown_by(run) =>
                    {
                        run.wall
                    }
                    _ => Duration::ZERO,
                };
                let _ = tried_out.recv_timeout(overtime);
                cancel.cancel();
            }
            (tried, check.map(join), early.map(join))
        });
        let mut reading = checked.transpose()?.unwrap_or(reading);
        if let (Some(judge), Ok((run, _))) = (judge.filter(|_| is_checked_by_run), &tried) {
            reading = Reading::shown_by(run).map_or_else(|| reader.check(judge), Ok)?;
        }
        if let Reading::Invalid(why) = &reading {
            return Ok(Err(reader.refusal(case.toolchain.as_ref(), why)));
        }
        match tried? {
            (Run { ending: Ending::Cancelled, .. }, _) => Err(Trouble::Interrupted),
            (run, count) => {
                Ok(Ok(Opening { run, count, reading, early: early.transpose()?.flatten() }))
            }
        }
    }

    /// Runs the test until it fails or the attempts are used up. Also returns their number.
    fn run(self, case: &Case, oracle: &Oracle, cancel: &Cancel) -> Result<(Run, u64)> {
        let options = Options { cancel: Some(cancel.clone()), ..self.options(&case.test, oracle) };
        let mut count = 0;
        loop {
            let run = self.0.pool.run(&case.test, &case.input.bytes, &options)?;
            count += 1;
            let is_final = matches!(run.ending, Ending::Cancelled | Ending::Invalid(_));
            let is_spent = count >= self.attempts(&case.test, &run);
            if is_final || is_spent || oracle.is_shown_by(&run) {
                return self.steadier(case, oracle, &options, (run, count));
            }
        }
    }

    /// A script looks for one form of its compiler's failure, and the heap's layout may give another.
    fn attempts(self, test: &Test, run: &Run) -> u64 {
        let may_vary = test.is_script() && run.wall < QUICK && run.observed_command().is_some();
        (self.0.request.attempts as u64).max(if may_vary { RUNS_OF_A_QUICK_SCRIPT } else { 1 })
    }

    /// Broken IR may or may not crash a later pass before opt's verifier sees it. The complaint is
    /// the steadier form of that bug, so where `-verify-each` finds one, it gets more runs to show.
    fn steadier(
        self,
        case: &Case,
        oracle: &Oracle,
        options: &Options,
        (run, count): (Run, u64),
    ) -> Result<(Run, u64)> {
        let Test::Command(command) = &case.test else { return Ok((run, count)) };
        let is_open = matches!(oracle, Oracle::AnyFailure) && command.tool() == Some(Tool::Opt);
        let invocation = Invocation::parse(command);
        let is_one_pass = invocation.value("passes").is_some_and(|it| !it.contains([',', '<']));
        if !is_open
            || is_one_pass
            || run.cpu > QUICK
            || !Failure::of(&run).is_some_and(|it| it.is_silent_fault())
        {
            return Ok((run, count));
        }
        let complains = |run: &Run| Failure::of(run).is_some_and(|it| it.kind == Kind::BrokenIr);
        let (Context { pool, jobs, .. }, input) = (self.0, &case.input);
        let checked = Options { cpu_limit: Some(QUICK), symbolize: false, ..options.clone() };
        let checking = invocation.and(["-verify-each"]).command();
        let quick = FastTest::of(&checking, input)
            .filter(|it| self.0.request.wants_trial_run && !it.is_forked());
        let checked = match quick.map_or(Ok(None), |it| it.run(pool, &input.bytes, &checked))? {
            Some(run) => run,
            None => pool.run(&Test::Command(checking), &input.bytes, &checked)?,
        };
        let is_late = checked.ending == Ending::TimedOut;
        let attempts = if complains(&checked) { RUNS_FOR_COMPLAINT } else { is_late.into() };
        let mut count = count + 1;
        for batch in vec![(); attempts].chunks(pool.fitting(*jobs)) {
            count += batch.len() as u64;
            let runs = each(batch.len(), batch, |()| pool.run(&case.test, &input.bytes, options))?;
            if let Some(steadier) = runs.into_iter().find(complains) {
                return Ok((steadier, count));
            }
        }
        Ok((run, count))
    }

    fn options(self, test: &Test, oracle: &Oracle) -> Options {
        let limit = test.timeout(self.0.request.timeout);
        let limit = limit.map(|limit| if self.has_margin(test) { limit * 3 / 2 } else { limit });
        Options {
            observe: match test {
                Test::Script(_) => true,
                Test::Command(command) => {
                    let invocation = Invocation::parse(command);
                    // Python packages put a script of the same name in front of their MLIR tools.
                    invocation.tool.is_none_or(|it| it == Tool::MlirOpt) || invocation.is_wrapped()
                }
                Test::InProcess(..) => false,
            },
            is_first: true,
            skip_verify: self.trusts_anything(test),
            allow_broken_debug_info: true,
            ..oracle.options(limit)
        }
    }

    /// The LLVM for a test that names none: the one that it was seen to run, if that will do.
    fn toolchain_behind(
        self,
        run: &Run,
        trial_run: Option<&TrialRun>,
        reader: &Reader,
    ) -> Established<(Option<Toolchain>, Reading)> {
        let others = std::iter::once_with(|| suitable(reader.input)).flatten();
        let mut likely = run.observed_toolchain().into_iter().chain(others);
        if self.0.request.no_verify {
            return Ok(Ok((likely.next(), Reading::Unchecked)));
        }
        let has_verified = |it: &&TrialRun| {
            it.run.ending.is_own()
                && (!it.fast_test.is_forked() || verifies_input(&it.fast_test.invocation))
        };
        if let Some(trial_run) = trial_run.filter(has_verified) {
            return Ok(Ok((
                Toolchain::of_program(trial_run.fast_test.invocation.program()),
                Reading::Valid,
            )));
        }
        let (toolchain, reading) = established!(reader.first_to_accept(likely)).unzip();
        Ok(Ok((toolchain, reading.unwrap_or_default())))
    }

    /// The limit on later runs. A run that succeeds within the margin has still hung, but one that
    /// fails there has shown the user's bug, which then gets the time that it needs.
    fn settle_timeout(self, test: &Test, run: &mut Run) -> Duration {
        let for_script = SHORTEST_SCRIPT_TIMEOUT.max(run.wall * SCRIPT_TIMEOUT_FACTOR);
        let timeout = test.timeout(self.0.request.timeout).unwrap_or(for_script);
        if self.has_margin(test) && run.cpu >= timeout && run.ending.is_own() {
            if !run.success() {
                return run.cpu * 2;
            }
            run.ending = Ending::TimedOut;
        }
        timeout
    }

    fn makes_trial_run(self, case: &Case) -> bool {
        self.0.request.wants_trial_run
            && case.toolchain.is_none()
            && case.test.is_script()
            && case.input.format.is_llvm()
    }

    /// The command whose fast test gets its trial run, and warms up, on a core that would be idle.
    fn command_to_try(self, case: &Case) -> Option<&Command> {
        let Test::Command(command) = &case.test else { return None };
        let has_room = self.0.jobs > 1 && case.input.bytes.len() <= LARGEST_TO_TRY;
        (self.0.request.wants_trial_run && has_room).then_some(command)
    }

    fn has_margin(self, test: &Test) -> bool {
        self.0.request.check_margin && !test.is_script()
    }

    /// Under `--no-verify` a plain command's refusal of a candidate still makes it invalid.
    fn trusts_anything(self, test: &Test) -> bool {
        self.0.request.no_verify
            && (self.0.request.pattern.is_some() || !matches!(test, Test::Command(_)))
    }
}

/// Whether the test begins by verifying the input as `judge` would, which a large one makes dear.
fn runs_verifier(case: &Case, judge: &Toolchain) -> bool {
    let Test::Command(command) = &case.test else { return false };
    let invocation = Invocation::parse(command);
    case.input.format.is_ir()
        && verifies_input(&invocation)
        && !invocation.is_wrapped()
        && judge.can_verify()
        && case.test.toolchain().as_ref() == Some(judge)
}

fn no_failure(case: &Case, oracle: &Oracle, run: &Run) -> NoBug {
    let (path, test) = (case.input.path.display(), case.describe());
    if lacks_program(run) {
        return NoBug::Refused(format!(
            "{test} cannot run one of its programs:\n{}",
            run.excerpt()
        ));
    }
    let is_killed = matches!(run.ending, Ending::Signal(signal) if is_sent(signal));
    let is_our_trouble = run.truncated || is_killed || !case.test.is_script();
    if let (true, Verdict::Untestable(why)) =
        (is_our_trouble, oracle.judge(run, Strictness::SameBuild))
    {
        return NoBug::Unproved(format!("cannot tell whether {test} fails on {path}: {why}"));
    }
    let how = match run.ending {
        Ending::Exit(status) => format!("exited with status {status}"),
        Ending::Signal(signal) => format!("was killed by signal {signal}"),
        Ending::OutOfMemory => "went over --memory-limit".to_owned(),
        _ => "went over --timeout".to_owned(),
    };
    let wanted = match oracle.pattern() {
        Some(pattern) => format!(", and nothing that it printed matches /{pattern}/"),
        None if case.test.is_script() => {
            "; a script must exit 0 on a file that shows the bug".into()
        }
        None => String::new(),
    };
    let printed = match run.excerpt() {
        text if text.is_empty() => "It printed nothing.".to_owned(),
        text => format!("It printed:\n{text}"),
    };
    NoBug::DoesNotFail(format!("{path} does not fail: {test} {how}{wanted}. {printed}"))
}
