//! Whether a candidate is still a defined program that the compiler gets wrong.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use interestingness::{Behaviour, Ending, triple_of};
use ir::{ItemKind, Module};
use reducers::{Answer, Care, Proof, Ruling};

use super::build::{Build, Made, Runner, Unbuilt};
use super::expected::Expected;
use super::miscompile::Miscompile;
use super::quick_link::QuickLink;
use super::reference::{Interpreted, Reference, interpret};
use super::undef::holds_undef;
use crate::case::Token;
use crate::trouble::{Result, Trouble, check_interrupt};

/// From here on, a shell takes a status for a timeout or a signal.
const FIRST_SPECIAL_STATUS: i32 = 124;

pub struct Judge {
    build: Build,
    /// `build` inside libLLVM, where that makes the same of the first program.
    quick: Build,
    /// A build that must behave, in case the interpreter lets something pass that it should not.
    control: Option<Build>,
    first: Reference,
    target: (Option<String>, Option<Vec<u8>>),
    allows_undef: bool,
    /// The optimiser's output is wrong already, so one that is right cannot show this bug.
    is_in_optimiser: bool,
    /// A wrong value makes a better report than garbage or a hang, and is quicker to test for. Once
    /// a confirmed program has one, guesses take nothing less.
    needs_wrong_value: AtomicBool,
    needs_an_end: AtomicBool,
    pub tests: AtomicU64,
}

impl Judge {
    /// `start` is closed.
    pub fn new(start: &Miscompile, may_guess: bool) -> Result<Self> {
        let Miscompile { build, control, module: text, expected: Expected::Proved(first), .. } =
            start
        else {
            bail!("the interpreter cannot run the program");
        };
        let (module, quick) = (&Module::read(text.clone())?, build.in_process());
        let interpreted = first.read(&build.optimise(text)??);
        let optimised = if may_guess { quick.optimise(text)?.ok() } else { None };
        let optimised = optimised.filter(|it| first.read(it) == interpreted);
        let quick = optimised.map(|it| quickest(quick, &it, first)).transpose()?.flatten();
        let is_alike = quick.is_some();
        Ok(Self {
            build: build.clone(),
            quick: quick.unwrap_or_else(|| build.clone()),
            control: control.as_ref().map(|it| if is_alike { it.in_process() } else { it.clone() }),
            first: first.clone(),
            target: target(module),
            allows_undef: holds_undef(module),
            is_in_optimiser: !matches!(interpreted, Interpreted::Right | Interpreted::Unknown),
            needs_wrong_value: false.into(),
            needs_an_end: false.into(),
            tests: 0.into(),
        })
    }

    fn reference(&self, text: &[u8]) -> Option<Reference> {
        self.tests.fetch_add(1, Relaxed);
        let module = Module::read(text.to_vec()).ok()?;
        (target(&module) == self.target && (self.allows_undef || !holds_undef(&module)))
            .then_some(())?;
        let reference = Reference::proved(&module, &interpret(&module, self.first.patience()))?;
        let Behaviour { ending, stdout } = &reference.behaviour;
        // Numbers that run into each other make a report that nobody can read.
        let has_whole_lines = |printed: &[u8]| printed.last().is_none_or(|last| *last == b'\n');
        (has_whole_lines(stdout) || !has_whole_lines(&self.first.behaviour.stdout)).then_some(())?;
        (matches!(ending, Ending::Exit(..FIRST_SPECIAL_STATUS))
            || *ending == self.first.behaviour.ending)
            .then_some(reference)
    }

    fn guessed(&self, text: &[u8], build: &Build) -> Made<Answer> {
        let Some(reference) = self.reference(text) else { return Ok(Ok(Answer::No)) };
        let optimised = established!(build.optimise(text));
        let interpreted =
            if self.is_in_optimiser { reference.read(&optimised) } else { Interpreted::Unknown };
        let may_hang = !self.needs_an_end.load(Relaxed);
        let is_likely = match interpreted {
            Interpreted::Right => false,
            Interpreted::Different => true,
            Interpreted::Endless | Interpreted::Undefined
                if self.needs_wrong_value.load(Relaxed) =>
            {
                false
            }
            Interpreted::Endless if may_hang => true,
            _ => established!(reference.mismatch(build, &optimised, 2, 1))
                .is_some_and(|run| may_hang || run.ending != Ending::TimedOut),
        };
        Ok(Ok(if is_likely { Answer::Likely } else { Answer::No }))
    }

    fn confirmed(&self, text: &[u8], proof: Proof, build: &Build) -> Made<Answer> {
        let Some(reference) = self.reference(text) else { return Ok(Ok(Answer::No)) };
        let optimised = established!(build.optimise(text));
        let (times, slack) = if proof == Proof::Result { (8, 5) } else { (2, 1) };
        let Some(run) = established!(reference.mismatch(build, &optimised, times, slack)) else {
            return Ok(Ok(Answer::No));
        };
        if let Some(control) = &self.control {
            let control = Build { cancel: build.cancel.clone(), ..control.clone() };
            if established!(reference.mismatch(&control, text, 1, 5)).is_some() {
                return Ok(Ok(Answer::No));
            }
        }
        if Expected::Proved(reference.clone()).needed_flags(build, text)?.is_some() {
            return Ok(Ok(Answer::No));
        }
        let is_wrong_value =
            self.is_in_optimiser && reference.read(&optimised) == Interpreted::Different;
        self.needs_wrong_value.fetch_or(is_wrong_value, Relaxed);
        self.needs_an_end.fetch_or(run.ending != Ending::TimedOut, Relaxed);
        Ok(Ok(Answer::Yes))
    }
}

impl reducers::Judge for Judge {
    type Error = Trouble;
    type CancelToken = Token;

    fn guess(&self, text: &[u8], _: Care, token: &Token) -> Result<Ruling> {
        let build = Build { cancel: Some(token.0.clone()), ..self.quick.clone() };
        ruling(self.guessed(text, &build))
    }

    fn confirm(&self, text: &[u8], proof: Proof, token: &Token) -> Result<Ruling> {
        let build = Build { cancel: Some(token.0.clone()), ..self.build.clone() };
        ruling(self.confirmed(text, proof, &build))
    }
}

/// `build`, with a quick link if that keeps the bug of `optimised`. `None` if it has no such bug.
fn quickest(build: Build, optimised: &[u8], reference: &Reference) -> Result<Option<Build>> {
    let shows = |build: &Build| -> Result<_> {
        Ok(matches!(reference.mismatch(build, optimised, 1, 1)?, Ok(Some(_))))
    };
    if build.runner == Runner::Native
        && build.host.is_none()
        && !build.cx.is_remote
        && let Ok(code) = build.generate(optimised)?
        && let Some(link) = QuickLink::new(&build, &code)?
    {
        let linked = Build { quick_link: Some(link.into()), ..build.clone() };
        if shows(&linked)? {
            return Ok(Some(linked));
        }
    }
    Ok(shows(&build)?.then_some(build))
}

/// A candidate that cannot be built shows nothing.
pub fn ruling(answer: Made<Answer>) -> Result<Ruling> {
    let answer = answer?.unwrap_or_else(|unbuilt| match unbuilt {
        Unbuilt::Fails { run, .. } if run.ending == Ending::Cancelled => Answer::Cancelled,
        Unbuilt::Fails { run, .. } if matches!(run.ending, Ending::Invalid(_)) => Answer::Invalid,
        _ => Answer::No,
    });
    check_interrupt().map(|()| answer.into())
}

/// The triple and the datalayout. Without those, a module means one thing to the
/// interpreter and another to llc, and without its system it is no program for this machine.
pub fn target(module: &Module) -> (Option<String>, Option<Vec<u8>>) {
    let settings = || module.items_of(ItemKind::Setting);
    let triple = settings().find_map(|item| triple_of(&item.text)).map(str::to_owned);
    let layout = settings().map(|item| item.statement()).find(|it| it.keyword() == b"datalayout");
    (triple, layout.map(|it| it.at(it.span).to_vec()))
}
