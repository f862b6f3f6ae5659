//! The search for inputs. It keeps those that reach something new in either module, and changes
//! what their runs read and compared.

mod candidates;

use std::rc::Rc;

use ir::{Module, Symbol};

use super::check::{Output, add_variables};
use super::complete::{Completion, tighten};
use super::entries::why_no_entry;
use super::values::Values;
use super::{Behaviour, CannotRun, Counterexample, Verdict, check};
use crate::Ending;
use crate::halt::{Halt, Step};
use crate::input::Input;
use crate::machine::alone::{Record, Runner, refusal};
use crate::trace::{FEATURES, Trace};
use candidates::{Candidate, Kept};

/// How often one input is completed and run again.
const MOST_RESTARTS: usize = 48;
/// A proof lowers both modules anew, so only so many may fail in one call.
const MOST_FAILED_PROOFS: u32 = 24;
/// What making and placing an input costs, in steps.
const OVERHEAD: u64 = 50;

/// Counts, so that a seed gives the same answer on every machine. Whichever runs out first ends a call.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub inputs: u64,
    pub steps: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    pub tried: u64,
    /// Those that were defined, and were compared or handed out.
    pub compared: u64,
    /// Those that met what is not supported, or on which only the output could not be run.
    pub unsupported: u64,
    pub steps: u64,
    pub blocks_reached: usize,
    pub blocks: usize,
}

/// Each thread makes its own, for another function or with another seed. It keeps what it has
/// learnt, so it can be called in rounds of growing budget.
pub struct Search<'a> {
    function: Symbol,
    reference: Runner<'a>,
    output: Option<Output<'a>>,
    values: Values,
    /// How many constants of each module are in the pool.
    pooled: [usize; 2],
    suggested: Vec<u64>,
    /// What is tried next, before anything new.
    starts: Vec<Input>,
    queue: Vec<Candidate>,
    corpus: Vec<Kept>,
    /// The features of undefined runs, of defined ones, and of the output.
    seen: [Vec<u8>; 3],
    statistics: Statistics,
    obstacle: Option<(bool, CannotRun)>,
}

impl<'a> Search<'a> {
    pub fn new(before: &'a Module, function: Symbol, seed: u64) -> Result<Self, CannotRun> {
        if let Some(why) = before.item(function).and_then(why_no_entry) {
            return Err(CannotRun { why: why.into() });
        }
        Ok(Search {
            function,
            reference: Runner::reference(before, function, false).map_err(|it| refusal(&it))?,
            output: None,
            values: Values::new(seed),
            pooled: [0; 2],
            suggested: Vec::new(),
            starts: Vec::new(),
            queue: Vec::new(),
            corpus: Vec::new(),
            seen: [(); 3].map(|()| vec![0; FEATURES]),
            statistics: Statistics::default(),
            obstacle: None,
        })
    }

    /// Has this input tried first, and then changed. It may be from before an edit: arguments are
    /// matched by name and then by type, and what is missing is made up.
    pub fn start_from(&mut self, input: &Input) {
        self.starts.insert(0, input.clone());
    }

    /// Adds numbers to those that are tried, above all for parameters that an edit has added.
    pub fn suggest(&mut self, values: &[u64]) {
        values.iter().for_each(|it| self.values.add(*it));
        self.suggested.extend(values);
    }

    pub fn statistics(&self) -> Statistics {
        let (blocks_reached, blocks) = self.reference.blocks();
        Statistics { blocks_reached, blocks, ..self.statistics }
    }

    /// Why the first of the [`Statistics::unsupported`] inputs could not be run.
    pub fn obstacle(&self) -> Option<&CannotRun> {
        self.obstacle.as_ref().filter(|it| it.0).map(|it| &it.1)
    }

    /// Stops at the first counterexample that is proved. One with unproved promises is given only
    /// if no other turns up soon. `stop` is asked before each input.
    pub fn refute(
        &mut self,
        after: &'a Module,
        budget: Budget,
        stop: &dyn Fn() -> bool,
    ) -> Result<Option<Counterexample>, CannotRun> {
        self.prepare(false)?;
        if self.output.as_ref().is_none_or(|it| !std::ptr::eq(it.runner.module(), after)) {
            self.output = Some(Output::new(after, &self.reference)?);
            self.seen[2].fill(0);
            self.pooled[1] = 0;
        }
        let (start, mut suspect, mut failures) = (self.statistics, None::<Counterexample>, 0);
        while !self.has_spent(&start, budget) && !stop() {
            let Some((input, _, true)) = self.try_next() else { continue };
            if self.reference.choices() > 0 && failures < 4 * MOST_FAILED_PROOFS {
                self.queue_exact_floats(&input);
            }
            if failures >= MOST_FAILED_PROOFS && !self.statistics.tried.is_multiple_of(64) {
                continue;
            }
            failures += 1;
            match check(self.reference.module(), after, self.function, &input) {
                Verdict::Differs(found) if found.unproved.is_empty() => return Ok(Some(found)),
                Verdict::Differs(found) => {
                    let cost = |it: &Counterexample| {
                        (it.unproved.iter().any(|it| !it.is_removable()), it.unproved.len())
                    };
                    suspect = suspect.into_iter().chain([found]).min_by_key(cost);
                }
                _ => {}
            }
            if suspect.is_some() && failures >= MOST_FAILED_PROOFS {
                break;
            }
        }
        self.conclude(suspect)
    }

    /// Defined inputs for a native run, with what they must do. None holds poison, or hangs on a
    /// choice of LLVM's.
    pub fn examples(
        &mut self,
        budget: Budget,
        stop: &dyn Fn() -> bool,
    ) -> Result<Vec<(Input, Behaviour)>, CannotRun> {
        self.prepare(true)?;
        let (start, mut examples) = (self.statistics, Vec::new());
        while !self.has_spent(&start, budget) && !stop() {
            if let Some((input, record, _)) =
                self.try_next().filter(|_| self.reference.choices() == 0)
            {
                let behaviour = Behaviour::of(self.reference.module(), &input, &record);
                examples.push((Rc::unwrap_or_clone(input), behaviour));
                self.statistics.compared += 1;
            }
        }
        self.conclude(examples)
    }

    fn prepare(&mut self, is_native: bool) -> Result<(), CannotRun> {
        if self.reference.is_native() != is_native {
            let runner = Runner::reference(self.reference.module(), self.function, is_native);
            (self.reference, self.output, self.pooled) =
                (runner.map_err(|it| refusal(&it))?, None, [0; 2]);
            self.seen.iter_mut().for_each(|it| it.fill(0));
            self.starts.extend(self.corpus.drain(..).map(|it| Rc::unwrap_or_clone(it.input)));
            self.queue.clear();
        }
        Ok(())
    }

    fn has_spent(&self, start: &Statistics, budget: Budget) -> bool {
        self.statistics.tried - start.tried >= budget.inputs
            || self.statistics.steps - start.steps >= budget.steps
    }

    fn conclude<T>(&self, found: T) -> Result<T, CannotRun> {
        match &self.obstacle {
            _ if self.statistics.compared > 0 => Ok(found),
            Some((_, obstacle)) => Err(obstacle.clone()),
            None if self.statistics.tried == 0 => {
                Err(CannotRun { why: "no input was tried".into() })
            }
            None => Err(CannotRun { why: "every result depends on a choice of LLVM's".into() }),
        }
    }

    /// Runs one input. If it is a reference, also says whether the output differs.
    fn try_next(&mut self) -> Option<(Rc<Input>, Rc<Record>, bool)> {
        self.statistics.tried += 1;
        let (mut candidate, parent) = self.next_candidate();
        let first_step = self.statistics.steps;
        let record = self.complete(&mut candidate).map(Rc::new);
        let (input, steps) = (candidate.input, self.reference.steps());
        let mut is_new =
            note_features(&mut self.seen[usize::from(record.is_ok())], self.reference.trace());
        let (mut differs, mut has_output_run) = (false, false);
        match (&record, &mut self.output) {
            (Err(halt), _) => self.note_obstacle(halt, false),
            (Ok(_), None) => {}
            (Ok(record), Some(output)) => {
                let compared = output.compare(&input, record, steps);
                self.statistics.steps += output.runner.steps();
                is_new |= note_features(&mut self.seen[2], output.runner.trace());
                let mut larger = input.clone();
                if add_variables(&mut larger, &output.runner) {
                    self.queue.push(Candidate { input: larger, ..candidate });
                }
                (differs, has_output_run) = (matches!(compared, Ok(Some(_))), true);
                match compared {
                    Ok(_) => self.statistics.compared += 1,
                    Err(halt) => self.note_obstacle(&halt, true),
                }
            }
        }
        if let Some(parent) = parent.and_then(|it| self.corpus.get_mut(it)) {
            parent.spent += self.statistics.steps - first_step;
        }
        // A few that reach nothing new are kept too, in the first place, so the search drifts.
        if is_new || record.is_ok() && self.values.chance(5) {
            self.keep(&input, is_new, record.is_ok(), has_output_run);
        }
        let wants_exact = self.output.is_some() && !candidate.is_exact && !input.objects.is_empty();
        if record.is_ok() && wants_exact && (is_new || self.values.chance(4)) {
            let mut exact = Input::clone(&input);
            tighten(&mut exact, &self.reference.trace().extents);
            self.queue.push(Candidate {
                input: Rc::new(exact),
                steps: candidate.steps,
                is_exact: true,
            });
        }
        Some((input, record.ok()?, differs))
    }

    /// Runs the input until it lacks nothing.
    fn complete(&mut self, candidate: &mut Candidate) -> Step<Record> {
        let (pointer_size, is_exact) = (self.reference.entry.pointer_size, candidate.is_exact);
        let mut completion = Completion { values: &mut self.values, pointer_size, is_exact };
        let (mut restarts, mut left) = (0, 4 * candidate.steps);
        loop {
            let record = self.reference.record(&candidate.input, candidate.steps, 0);
            let steps = self.reference.steps().min(candidate.steps) + OVERHEAD;
            self.statistics.steps += steps;
            (restarts, left) = (restarts + 1, left.saturating_sub(steps));
            let is_last = restarts == MOST_RESTARTS || left == 0;
            if is_last
                || !completion.apply(&mut candidate.input, self.reference.trace(), record.is_ok())
            {
                return record;
            }
        }
    }

    /// Keeps the best reason why nothing could be compared: what is not supported, if anything is.
    fn note_obstacle(&mut self, halt: &Halt, is_output: bool) {
        let is_telling = is_output || matches!(refusal(halt), Ending::Unsupported(_));
        self.statistics.unsupported += u64::from(is_telling);
        if self.obstacle.as_ref().is_some_and(|it| it.0 || !is_telling) {
            return;
        }
        let obstacle = match self.output.as_ref().filter(|_| is_output) {
            Some(output) => {
                CannotRun { why: format!("the output is {}", output.runner.ending(halt)) }
            }
            None => self.reference.ending(halt).into(),
        };
        self.obstacle = Some((is_telling, obstacle));
    }
}

/// Whether the run met anything for the first time.
fn note_features(seen: &mut [u8], trace: &Trace) -> bool {
    trace.features().fold(false, |is_new, (feature, magnitude)| {
        let old = seen[feature];
        seen[feature] |= magnitude;
        is_new || old != seen[feature]
    })
}
