//! One input on both modules, with all that must hold before LLVM is blamed.

use std::rc::Rc;

use ir::{Module, Space, Symbol};

use super::CannotRun;
use super::complete::LARGEST_VARIABLE;
use super::entries::why_no_entry;
use super::fit::fitted;
use crate::halt::{Step, ensure, unsupported};
use crate::input::{Data, Grid, Input, Object, Order};
use crate::machine::alone::{Mismatch, Record, Runner, refusal};
use crate::proof::unproved_in;
use crate::trace::Want;
use crate::{Ending, Promise, Stop};

/// No input runs for longer.
pub(super) const MOST_STEPS: u64 = 4_000_000;
/// Every mixture of so many choices between two results is tried.
const FEW_CHOICES: u64 = 5;
const ORDERS: [Order; 4] =
    [Order::Ascending, Order::Descending, Order::Shuffled(1), Order::Shuffled(2)];

#[derive(Clone, Debug)]
pub enum Verdict {
    Refines,
    Differs(Counterexample),
    /// On this input the first module is undefined, racy, not deterministic or cannot be run.
    NoReference(Ending),
    /// The second could not be run to its end, for this reason.
    Undecided(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counterexample {
    pub input: Input,
    pub mismatch: Mismatch,
    /// The promises in the code that ran which a run cannot check. Unless there are none, LLVM is
    /// not yet at fault: it must also miscompile the module [without](crate::without) them.
    pub unproved: Vec<Promise>,
}

/// What an optimiser made of a function.
pub(super) struct Output<'a> {
    pub runner: Runner<'a>,
    has_run_constructors: bool,
}

impl<'a> Output<'a> {
    pub fn new(module: &'a Module, reference: &Runner<'a>) -> Result<Self, CannotRun> {
        let constructors = |module: &Module| {
            let list = module.item(Symbol::unquoted(Space::Global, b"llvm.global_ctors"))?;
            Some(list.statement().main_type()?.1.clone())
        };
        let length = |module| {
            constructors(module).and_then(|it| {
                if let ir::Type::Array { length, .. } = it { Some(length) } else { None }
            })
        };
        let has_run_constructors = length(module) < length(reference.module());
        let runner = Runner::output(module, reference).map_err(|it| refusal(&it))?;
        Ok(Output { runner, has_run_constructors })
    }

    /// `steps` is how many the reference took.
    pub fn compare(
        &mut self,
        input: &Rc<Input>,
        record: &Rc<Record>,
        steps: u64,
    ) -> Step<Option<Mismatch>> {
        let mismatch = self.runner.compare(input, record, steps * 16 + 50_000)?;
        ensure(mismatch.is_none() || !self.has_run_constructors || !record.uses_variables, || {
            unsupported("variables whose constructors LLVM has run")
        })?;
        Ok(mismatch)
    }
}

/// Adds the variables that the last run used and the input lacks, as they are initialised.
pub(super) fn add_variables(input: &mut Rc<Input>, runner: &Runner) -> bool {
    let count = input.objects.len();
    for want in &runner.trace().wants {
        if let Want::Variable(name, size) = want
            && input.objects.iter().all(|it| it.global.as_ref() != Some(name))
        {
            // What only the output touches needs contents, to tell whether it is changed.
            let data =
                Data::of(vec![0; if runner.is_output() { LARGEST_VARIABLE.min(*size) } else { 0 }]);
            let object = Object { global: Some(name.clone()), alignment: 1, data };
            Rc::make_mut(input).objects.push(object);
        }
    }
    input.objects.len() > count
}

/// Runs one input on both modules. It may be from before an edit: see [`super::Search::start_from`].
pub fn check(before: &Module, after: &Module, function: Symbol, input: &Input) -> Verdict {
    if let Some(why) = before.item(function).and_then(why_no_entry) {
        return Verdict::Undecided(why.into());
    }
    let mut reference = match Runner::reference(before, function, input.is_native) {
        Ok(runner) => runner,
        Err(halt) => return Verdict::NoReference(refusal(&halt)),
    };
    let mut output = match Output::new(after, &reference) {
        Ok(output) => output,
        Err(error) => return Verdict::Undecided(error.why),
    };
    let input = Rc::new(fitted(input, &reference.entry).0);
    let (Ok(verdict) | Err(verdict)) = prove(&mut reference, &mut output, input).map_err(|it| *it);
    verdict
}

/// An error is any verdict but `Differs`.
fn prove(
    reference: &mut Runner,
    output: &mut Output,
    mut input: Rc<Input>,
) -> Result<Verdict, Box<Verdict>> {
    let record_of = |reference: &mut Runner, input: &Rc<Input>, choices| {
        let record = reference.record(input, MOST_STEPS, choices);
        record.map(Rc::new).map_err(|it| Box::new(Verdict::NoReference(reference.ending(&it))))
    };
    let compare = |output: &mut Output, input: &Rc<Input>, record: &Rc<Record>, steps| match output
        .compare(input, record, steps)
    {
        Ok(mismatch) => mismatch.ok_or_else(|| Box::new(Verdict::Refines)),
        Err(halt) => Err(Box::new(Verdict::Undecided(format!(
            "the output is {}",
            output.runner.ending(&halt)
        )))),
    };
    let (record, mismatch) = loop {
        let record = record_of(reference, &input, 0);
        if add_variables(&mut input, reference) {
            continue;
        }
        let record = record?;
        let mismatch = compare(output, &input, &record, reference.steps());
        if !add_variables(&mut input, &output.runner) {
            break (record, mismatch?);
        }
    };
    let open = |what: &str| {
        let stop =
            Stop { what: format!("the result may depend on {what}"), at: None, origin: None };
        Err(Box::new(Verdict::NoReference(Ending::NotDeterministic(stop))))
    };
    let choices = reference.choices();
    for pattern in 1..1 << choices.min(FEW_CHOICES) {
        let other = record_of(reference, &input, pattern)?;
        compare(output, &input, &other, reference.steps())?;
        if choices > FEW_CHOICES || reference.choices() > choices {
            return open("too many of LLVM's choices");
        }
    }
    for (grid, order) in input
        .grid
        .iter()
        .filter(|it| it.work_items() > 1)
        .flat_map(|it| ORDERS.map(|order| (*it, order)))
    {
        let other = Input { grid: Some(Grid { order, ..grid }), ..Input::clone(&input) };
        if !record_of(reference, &Rc::new(other), 0)?.is_same_as(&record) {
            return open("the order of the work-items");
        }
    }
    let mut coverage = reference.coverage();
    coverage.tried_every_choice = true;
    coverage.uncalled.take_if(|_| !output.runner.is_uncalled());
    let unproved = unproved_in(reference.module(), Some(&coverage));
    Ok(Verdict::Differs(Counterexample { input: Rc::unwrap_or_clone(input), mismatch, unproved }))
}
