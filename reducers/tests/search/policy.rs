//! The search under the test policy, on a simulated compiler whose runs take no real time.

use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use reducers::{
    Agenda, Document, Fidelity, Law, Limit, Measurement, Outcome, Pace, Profile, Runner, Seen,
    TestPolicy,
};

use crate::{NoLlvm, Numbers, Saved, numbers};

const TIMEOUT: Duration = Duration::from_secs(2);
const HANG: Pace = Pace::Hang { timeout: TIMEOUT, margin: Some(1.5) };
const CRASH: Pace = Pace::Prompt { patience: TIMEOUT };
const NEEDLES: [u8; 3] = [7, 50, 93];

/// What a compile comes to if it is left alone.
#[derive(Clone, Copy)]
enum Compile {
    /// After this many milliseconds, of which the first `before` go by in other passes.
    Ends {
        millis: u64,
        before: u64,
    },
    Crashes,
    FailsOtherwise,
    /// A script that says yes after this many milliseconds.
    Accepts {
        millis: u64,
    },
}

const fn ends(millis: u64) -> Compile {
    Compile::Ends { millis, before: 0 }
}

const QUICK: Compile = ends(10);
const ENDLESS: Compile = ends(u64::MAX);

type Compiler = fn(&[u8], usize) -> Compile;

/// No search here needs as many, so one that does is in a loop.
const MOST_RUNS: usize = 20_000;

struct Machine<C = Compiler> {
    /// Each is given the list and the number of runs before.
    test: C,
    fast_test: Option<C>,
    /// Whether each run was of the test, and its time.
    runs: Mutex<Vec<(bool, Duration)>>,
}

impl Machine {
    fn new(test: Compiler, fast_test: Option<Compiler>) -> Self {
        Machine { test, fast_test, runs: Mutex::default() }
    }
}

impl<C: Fn(&[u8], usize) -> Compile + Copy + Sync> Machine<C> {
    fn run(&self, compiler: C, text: &[u8], limit: Limit, is_test: bool) -> Measurement {
        let mut runs = self.runs.lock().unwrap();
        assert!(runs.len() < MOST_RUNS);
        let (stop, stopped) = match limit {
            Limit::Usual => (TIMEOUT, Seen::Bug),
            Limit::Margin(factor) => (TIMEOUT.mul_f64(factor), Seen::Bug),
            Limit::Cut(time) | Limit::Outlast(time) => (time, Seen::Cut),
            Limit::Patience(time) => (time, Seen::Late),
        };
        let ms = Duration::from_millis;
        let (seen, cpu) = match compiler(&numbers(text), runs.len()) {
            Compile::Crashes => (Seen::Bug, ms(10)),
            Compile::FailsOtherwise => (Seen::OtherFailure, ms(10)),
            Compile::Accepts { millis } if ms(millis) <= stop => (Seen::Bug, ms(millis)),
            Compile::Ends { millis, .. } if ms(millis) < stop => (Seen::Nothing, ms(millis)),
            Compile::Ends { before, .. } if ms(before) > stop => (Seen::Late, stop),
            _ => (stopped, stop),
        };
        runs.push((is_test, cpu));
        let other_failure = (seen == Seen::OtherFailure).then(|| "another".to_owned());
        Measurement { other_failure, ..Measurement::new(seen, cpu, cpu) }
    }

    /// Reduces the numbers below 100. Also gives every list that was saved.
    fn reduce(&self, pace: Pace, adjust: fn(&mut Profile)) -> (Outcome, Vec<Vec<u8>>) {
        let input = Numbers((0..100).collect());
        let text = input.print();
        let mut profile = Profile {
            input: &text,
            is_script: matches!(pace, Pace::SlowScript { .. }),
            is_fault: false,
            repeat: 1,
            fast_test: if self.fast_test.is_some() { Fidelity::Untried } else { Fidelity::Useless },
            pace,
        };
        adjust(&mut profile);
        let threads = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        let (policy, mut saved) = (TestPolicy::new(self, profile, &threads), Saved::default());
        let Ok(()) = policy.calibrate();
        let agenda = Agenda { is_script: profile.is_script, ..Agenda::new(1) };
        let Ok(outcome) = reducers::reduce(input, &agenda, &policy, &NoLlvm, &mut saved, &threads);
        (Outcome { text: numbers(&outcome.text), ..outcome }, saved.0)
    }

    fn timeouts(&self) -> f64 {
        self.runs.lock().unwrap().iter().map(|(_, cpu)| cpu.div_duration_f64(TIMEOUT)).sum()
    }

    fn runs_of_the_test(&self) -> usize {
        self.runs.lock().unwrap().iter().filter(|(is_test, _)| *is_test).count()
    }
}

impl<C: Fn(&[u8], usize) -> Compile + Copy + Sync> Runner for Machine<C> {
    type Error = Infallible;
    type CancelToken = ();

    fn test(&self, text: &[u8], limit: Limit, (): &()) -> Result<Measurement, Infallible> {
        Ok(self.run(self.test, text, limit, true))
    }

    fn fast_test(
        &self,
        text: &[u8],
        limit: Limit,
        (): &(),
    ) -> Result<Option<Measurement>, Infallible> {
        Ok(self.fast_test.map(|compiler| self.run(compiler, text, limit, false)))
    }
}

fn needles(list: &[u8]) -> usize {
    NEEDLES.iter().filter(|it| list.contains(it)).count()
}

fn crash(list: &[u8], _: usize) -> Compile {
    if needles(list) == 3 { Compile::Crashes } else { QUICK }
}

fn endless(list: &[u8], _: usize) -> Compile {
    if needles(list) == 3 { ENDLESS } else { QUICK }
}

#[test]
fn a_faithful_fast_test_spares_the_test() {
    let machine = Machine::new(crash, Some(crash));
    assert_eq!(machine.reduce(CRASH, |_| {}).0.text, NEEDLES);
    assert!(machine.runs_of_the_test() <= 5, "{}", machine.runs_of_the_test());
}

#[test]
fn a_fast_test_that_differs_changes_no_result() {
    let never: Compiler = |_, _| QUICK;
    let always: Compiler = |_, _| Compile::Crashes;
    let other: Compiler = |list, _| if list.contains(&20) { Compile::Crashes } else { QUICK };
    for fast_test in [never, always, other] {
        let (outcome, saved) = Machine::new(crash, Some(fast_test)).reduce(CRASH, |_| {});
        assert_eq!(outcome.text, NEEDLES);
        assert!(saved.iter().all(|list| needles(list) == 3));
    }
}

#[test]
fn a_script_is_asked_once_about_a_failure_that_it_refuses() {
    let fast_test: Compiler =
        |list, _| if needles(list) == 3 { Compile::Crashes } else { Compile::FailsOtherwise };
    let of_script = |it: &mut Profile| (it.is_script, it.fast_test) = (true, Fidelity::Faithful);
    let machine = Machine::new(crash, Some(fast_test));
    assert_eq!(machine.reduce(CRASH, of_script).0.text, NEEDLES);
    assert!(machine.runs_of_the_test() <= 6, "{}", machine.runs_of_the_test());

    let accepts_more: Compiler = |list, _| if list.contains(&7) { Compile::Crashes } else { QUICK };
    let fast_test: Compiler = |list, run| match crash(list, run) {
        Compile::Ends { .. } if list.contains(&7) => Compile::FailsOtherwise,
        compile => compile,
    };
    assert_eq!(Machine::new(accepts_more, Some(fast_test)).reduce(CRASH, of_script).0.text, [7]);
}

#[test]
fn runs_that_are_slow_in_other_passes_bound_the_search_and_give_no_law() {
    // Without its pass, every candidate is still being compiled when it is stopped.
    let compiler: Compiler = |list, _| match needles(list) {
        3 => ENDLESS,
        _ => Compile::Ends { millis: u64::MAX, before: u64::MAX },
    };
    let machine = Machine::new(compiler, Some(compiler));
    let (outcome, _) = machine.reduce(HANG, |_| {});
    assert_eq!((needles(&outcome.text), outcome.growth.map(|it| it.law)), (3, Some(Law::Unknown)));
    assert!(machine.timeouts() < 70.0, "{}", machine.timeouts());
}

#[test]
fn runs_that_end_soon_do_not_make_a_hang_finite_that_was_only_presumed_so() {
    let compiler: Compiler = |list, _| match needles(list) {
        3 => ENDLESS,
        2 => ends(100),
        _ if list.contains(&50) => ends(100),
        _ => Compile::Ends { millis: u64::MAX, before: u64::MAX },
    };
    let (outcome, _) = Machine::new(compiler, Some(compiler)).reduce(HANG, |_| {});
    assert_eq!((needles(&outcome.text), outcome.growth.map(|it| it.law)), (3, Some(Law::Unknown)));
}

#[test]
fn a_fault_keeps_what_makes_it_steady() {
    let fault: Compiler =
        |list, run| if list.contains(&60) || run % 3 > 0 { crash(list, run) } else { QUICK };
    let (outcome, _) = Machine::new(fault, Some(crash)).reduce(CRASH, |it| it.is_fault = true);
    assert!(outcome.text.contains(&60), "{:?}", outcome.text);
}

#[test]
fn an_endless_hang_pays_for_one_full_run() {
    let machine = Machine::new(endless, Some(endless));
    let (outcome, _) = machine.reduce(HANG, |_| {});
    assert_eq!((outcome.text, outcome.rollbacks), (NEEDLES.to_vec(), 0));
    assert!(machine.timeouts() < 3.0, "{}", machine.timeouts());
}

#[test]
fn one_wrong_cut_does_not_make_a_hang_finite() {
    let compiler: Compiler = |list, run| match needles(list) {
        2 if list.contains(&93) && list.contains(&50) => ends(70),
        _ => endless(list, run),
    };
    let machine = Machine::new(compiler, Some(compiler));
    let (outcome, _) = machine.reduce(HANG, |_| {});
    assert_eq!((outcome.text, outcome.rollbacks), (NEEDLES.to_vec(), 1));
    assert!(machine.timeouts() < 6.0, "{}", machine.timeouts());
}

#[test]
fn a_run_cut_in_another_pass_is_no_yes() {
    let compiler: Compiler = |list, _| {
        let before = if list.contains(&50) { 100 } else { 0 };
        Compile::Ends { millis: if needles(list) == 3 { u64::MAX } else { before + 10 }, before }
    };
    let (outcome, _) = Machine::new(compiler, Some(compiler)).reduce(HANG, |_| {});
    assert_eq!((outcome.text, outcome.rollbacks), (NEEDLES.to_vec(), 0));
}

#[test]
fn an_exponential_hang_ends_at_the_shortest_chain_that_keeps_the_margin() {
    fn links(list: &[u8]) -> usize {
        list.iter().filter(|it| *it % 5 == 0).count()
    }
    let compiler: Compiler = |list, _| ends(10 + (1 << links(list)));
    let machine = Machine::new(compiler, Some(compiler));
    let (outcome, saved) = machine.reduce(HANG, |_| {});
    assert_eq!((links(&outcome.text), outcome.text.len()), (12, 12));
    assert_eq!(
        outcome.growth.as_ref().map(|it| it.law),
        Some(Law::Exponential),
        "{:?}",
        outcome.growth
    );
    assert!(machine.timeouts() < 58.0, "{}", machine.timeouts());
    assert!(saved.iter().all(|list| links(list) >= 12));
}

#[test]
fn a_cubic_hang_is_shortened_and_its_power_named() {
    let compiler: Compiler = |list, _| ends(10 + (list.len() as u64).pow(3) / 50);
    let machine = Machine::new(compiler, Some(compiler));
    let (outcome, _) = machine.reduce(HANG, |_| {});
    assert!((54..=58).contains(&outcome.text.len()), "{}", outcome.text.len());
    let law = outcome.growth.map(|it| it.law);
    assert!(matches!(law, Some(Law::Power(2.7..3.3))), "{law:?}");
    assert!(machine.timeouts() < 58.0, "{}", machine.timeouts());
}

#[test]
fn a_hang_that_grows_slowly_is_known_to_be_finite() {
    let compiler: Compiler = |list, _| ends(10 + (list.len() as u64).pow(2) * 2 / 3);
    let machine = Machine::new(compiler, Some(compiler));
    let (outcome, _) = machine.reduce(HANG, |_| {});
    assert!((68..=76).contains(&outcome.text.len()), "{}", outcome.text.len());
    assert!(matches!(outcome.growth.map(|it| it.law), Some(Law::Power(1.7..2.3))));
    assert!(machine.timeouts() < 58.0, "{}", machine.timeouts());
}

#[test]
fn an_input_with_no_margin_still_loses_what_takes_no_time() {
    let compiler: Compiler =
        |list, _| ends(10 + list.iter().filter(|it| **it >= 60).count() as u64 * 55);
    let machine = Machine::new(compiler, Some(compiler));
    let (outcome, saved) = machine.reduce(HANG, |it| it.is_script = true);
    assert!((37..=46).contains(&outcome.text.len()), "{:?}", outcome.text);
    assert!(saved.iter().all(|list| list.iter().filter(|it| **it >= 60).count() >= 37));
}

#[test]
fn a_script_is_cut_only_if_it_waits() {
    let pace = Pace::SlowScript { waited: TIMEOUT };
    let waits: Compiler =
        |list, _| if needles(list) == 3 { Compile::Accepts { millis: 2000 } } else { QUICK };
    let machine = Machine::new(waits, None);
    assert_eq!(machine.reduce(pace, |_| {}).0.text, NEEDLES);
    assert!(machine.timeouts() < 10.0, "{}", machine.timeouts());

    let works: Compiler = |list, _| match list.len() as u64 * 19 {
        millis if needles(list) == 3 => Compile::Accepts { millis },
        millis => ends(millis),
    };
    let (outcome, _) = Machine::new(works, None).reduce(pace, |_| {});
    assert_eq!((outcome.text, outcome.rollbacks), (NEEDLES.to_vec(), 0));
}

/// A compile whose time follows the number of its links, and drops if the rest gets too short.
#[derive(Clone, Copy, Debug)]
struct SlowCompile {
    /// Every so many numbers are links.
    stride: u8,
    power: i32,
    /// The input's time, in timeouts.
    timeouts: f64,
    /// With fewer numbers than this, it takes a tenth of the timeout at most.
    cliff: usize,
    /// A run may take this share more.
    noise: f64,
}

impl SlowCompile {
    fn millis(self, list: &[u8]) -> f64 {
        let links = list.iter().filter(|it| *it % self.stride == 0).count();
        let share = links as f64 / 100_u8.div_ceil(self.stride) as f64;
        let timeouts = self.timeouts * share.powi(self.power);
        10.0 + 2000.0 * if list.len() < self.cliff { timeouts.min(0.1) } else { timeouts }
    }
}

fn slow_compiles() -> impl Strategy<Value = SlowCompile> {
    let (cliff, noise) = (prop_oneof![Just(0), 0..80usize], prop_oneof![Just(0.0), 0.0..0.3]);
    (1..9u8, 0..12, 2.0..40.0, cliff, noise).prop_map(|(stride, power, timeouts, cliff, noise)| {
        SlowCompile { stride, power, timeouts, cliff, noise }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, cases: 150, ..ProptestConfig::default() })]

    #[test]
    fn any_slow_compile_ends_within_its_budget_and_keeps_its_margin(slow in slow_compiles()) {
        let compiler = |list: &[u8], run: usize| {
            ends((slow.millis(list) * (1.0 + slow.noise * (run * 7 % 11) as f64 / 10.0)) as u64)
        };
        let machine = Machine { test: compiler, fast_test: Some(compiler), runs: Mutex::default() };
        let (outcome, saved) = machine.reduce(HANG, |_| {});
        let at_best = |list: &[u8]| slow.millis(list) * (1.0 + slow.noise);
        prop_assert!(saved.iter().all(|list| at_best(list) >= 3000.0));
        prop_assert_eq!(saved.last(), Some(&outcome.text));
        prop_assert!(machine.timeouts() < 75.0, "{}", machine.timeouts());
    }
}
