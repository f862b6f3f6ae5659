//! What an operation needs to know about the run: where it is, what it may choose and spend.

use super::choices::Choices;
use crate::ending::{Ending, Limit};
use crate::halt::{Halt, NOWHERE, Site, Step, ensure, over, stop};
use crate::lane::{Flaw, Lane, Mark};
use crate::options::{Limits, Options};
use crate::table::Category;
use crate::trace::Trace;
use crate::word::Word;

/// Copying this many bytes takes about as long as one instruction.
const BYTES_PER_STEP: u64 = 16;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Flags {
    pub nuw: bool,
    pub nsw: bool,
    pub exact: bool,
    pub disjoint: bool,
    /// `nneg` or `samesign`.
    pub sign: bool,
    /// The second argument of `ctlz` and `cttz`.
    pub nonzero: bool,
    pub inbounds: bool,
    pub nnan: bool,
    pub ninf: bool,
    pub nsz: bool,
    pub contract: bool,
    /// `reassoc`, `arcp` or `afn`.
    pub approximate: bool,
    /// It accumulates in a loop that has a hint to vectorise it.
    pub reordered: bool,
    /// Its function has a `"denormal-fp-math"` other than IEEE's.
    pub flushes: bool,
    /// It is a call that LLVM must leave to the library.
    pub nobuiltin: bool,
}

pub(crate) struct Context {
    pub site: Site,
    pub any_choice: bool,
    pub choices: Choices,
    /// The promises that this run could not decide, though the table has them as checked.
    pub undecided: Vec<(Category, &'static str)>,
    pub limits: Limits,
    pub steps: u64,
    memory: u64,
    /// Whether one function runs alone, on a made-up input.
    pub is_alone: bool,
    pub trace: Trace,
}

impl Context {
    pub fn new(options: &Options, choices: Choices) -> Context {
        let Options { any_choice, limits, .. } = *options;
        let (site, undecided) = (NOWHERE, Vec::new());
        let (is_alone, trace) = (false, Trace::default());
        Context {
            site,
            any_choice,
            choices,
            undecided,
            limits,
            steps: 0,
            memory: 0,
            is_alone,
            trace,
        }
    }

    /// Begins another run, with so much memory still in use.
    pub fn restart(&mut self, memory: u64) {
        (self.site, self.steps, self.memory) = (NOWHERE, 0, memory);
    }

    /// Whether `undef` and uninitialised memory are one fixed value. An optimiser's output may use
    /// them in ways that cannot show, and following their bits would then accuse it.
    pub fn settles_undef(&self) -> bool {
        self.is_alone && self.any_choice
    }

    pub fn is_reference_alone(&self) -> bool {
        self.is_alone && !self.any_choice
    }

    /// A reference must say where poison is. Stops if that hangs on a value with this mark.
    pub fn decide_poison(&self, mark: Mark) -> Step {
        let is_open =
            matches!(mark.flaw, Flaw::Address | Flaw::Unspecified | Flaw::NanBits | Flaw::Frozen);
        ensure(!is_open || !self.is_reference_alone(), || {
            depends("whether a value is poison", mark)
        })
    }

    #[inline]
    pub fn spend(&mut self, steps: u64) -> Step {
        self.steps = self.steps.saturating_add(steps);
        ensure(self.steps <= self.limits.steps, || over(Limit::Steps))
    }

    pub fn spend_on_bytes(&mut self, bytes: u64) -> Step {
        self.spend(bytes / BYTES_PER_STEP)
    }

    pub fn reserve(&mut self, bytes: u64) -> Step {
        let total = self.memory.saturating_add(bytes);
        ensure(total <= self.limits.memory, || over(Limit::Memory))?;
        self.memory = total;
        Ok(())
    }

    pub fn release(&mut self, bytes: u64) {
        self.memory = self.memory.saturating_sub(bytes);
    }

    /// A result whose `unknown` bits depend on operands, of which `mark` is the worst.
    pub fn derived<W: Word>(&self, bits: W, unknown: W, mark: Mark) -> Lane<W> {
        match self.any_choice && !mark.flaw.is_undefined() {
            true => Lane::known(bits),
            false => Lane::marked(bits, unknown, mark.blurred(self.site)),
        }
    }

    /// A result whose `unknown` bits are up to the compiler or the library.
    pub fn arbitrary<W: Word>(&self, bits: W, unknown: W, flaw: Flaw) -> Lane<W> {
        Lane::marked(
            bits,
            if self.any_choice { W::ZERO } else { unknown },
            Mark::new(flaw, self.site),
        )
    }

    /// One of two results that compilers choose between. `what` is the choice, as a noun clause.
    pub fn either<T: PartialEq>(&mut self, what: &'static str, usual: T, other: T) -> T {
        if usual != other && self.choices.takes_other(self.site, what) { other } else { usual }
    }

    pub fn leave_undecided(&mut self, category: Category, name: &'static str) {
        if !self.undecided.contains(&(category, name)) {
            self.undecided.push((category, name));
        }
    }

    /// The bits of a value that decides what `user` does.
    #[inline]
    pub fn observe<W: Word>(&self, lane: &Lane<W>, user: &str) -> Step<W> {
        match lane.is_known() || self.any_choice && !lane.mark.flaw.is_undefined() {
            true => Ok(lane.bits),
            false => Err(depends(user, lane.mark)),
        }
    }

    /// Stops at a choice that is the compiler's or the library's, unless any will do.
    pub fn choose(&self, what: &str) -> Step {
        ensure(self.any_choice, || stop(Ending::NotDeterministic, what, NOWHERE))
    }

    pub fn require_defined<W: Word>(lane: &Lane<W>, user: &str) -> Step {
        ensure(!lane.mark.flaw.is_undefined(), || depends(user, lane.mark))
    }
}

#[cold]
fn depends(user: &str, mark: Mark) -> Box<Halt> {
    let ending =
        if mark.flaw.is_undefined() { Ending::Undefined } else { Ending::NotDeterministic };
    let origin = if mark.has_provenance() { NOWHERE } else { mark.origin };
    stop(ending, format!("{user} depends on {}", mark.flaw.description()), origin)
}
