//! Runs one function on one made-up input after another, with its code lowered once.
//!
//! A reference is held to every rule and leaves a [`Record`]. An optimiser's output takes any of
//! the choices that LLVM has, and is compared with that record as it goes.

mod contents;
mod external;
mod image;
mod kernel;
mod place;
mod record;
mod refine;
mod reply;

pub(super) use external::Callee;
pub use record::End;
pub(crate) use record::{Final, Record};
pub use refine::{Mismatch, MismatchKind};

use std::rc::Rc;

use ir::{ItemKind, Module, Symbol};
use rustc_hash::FxHashMap;

use super::run::stopped;
use super::{Frame, Function, Machine};
use crate::code::Contract;
use crate::compute::Choices;
use crate::ending::{Ending, Limit};
use crate::gpu::{Launch, is_kernel};
use crate::halt::{Halt, NOWHERE, Step, ensure, undefined, unsupported};
use crate::input::Input;
use crate::lane::Cell;
use crate::lower::{self, Parameter};
use crate::options::{Limits, Options};
use crate::proof::Coverage;
use crate::shape::Shape;
use crate::trace::Trace;

const LIMITS: Limits = Limits { steps: 0, memory: 256 << 20, depth: 200, output: 1 << 16 };
static REFERENCE: Options =
    Options { limits: LIMITS, any_choice: false, profile: false, watch: None };
static OUTPUT: Options = Options { any_choice: true, ..REFERENCE };

pub(crate) struct Runner<'a> {
    machine: Machine<'a>,
    pub entry: Rc<Entry>,
}

/// The function that runs alone.
pub(crate) struct Entry {
    function: Rc<Function>,
    pub parameters: Vec<Parameter>,
    pub is_kernel: bool,
    /// On a GPU, also for a function that is no kernel.
    pub launch: Option<Launch>,
    pub big_endian: bool,
    pub pointer_size: usize,
}

/// What stands for the rest of the program.
#[derive(Default)]
pub(super) struct Outside {
    /// The functions that could not be lowered.
    pub refusals: FxHashMap<Symbol, Box<Halt>>,
    pub result: Vec<Cell>,
    input: Option<Rc<Input>>,
    objects: Vec<place::Placed>,
    callbacks: FxHashMap<u32, (Cell, Callee)>,
    /// Of the call that is being made, and how often each callee has replied.
    site: Option<Rc<Contract>>,
    turns: FxHashMap<Rc<str>, usize>,
    record: Record,
    /// For an optimiser's output, what its input did.
    expected: Option<refine::Expected>,
    mismatch: Option<Mismatch>,
    segments: Option<[Cell; 3]>,
}

impl<'a> Runner<'a> {
    pub fn reference(module: &'a Module, function: Symbol, is_native: bool) -> Step<Self> {
        Self::new(module, function, None, is_native)
    }

    /// For what an optimiser made of the module that `reference` runs.
    pub fn output(module: &'a Module, reference: &Runner<'a>) -> Step<Self> {
        let (before, own) = (&reference.machine.state, &reference.entry.function.code);
        let item = module.item(own.symbol).filter(|it| it.kind == ItemKind::Definition);
        ensure(item.is_some_and(|it| !lower::is_internal(it)), || {
            unsupported("an output that no longer exports the function")
        })?;
        let runner = Self::new(module, own.symbol, Some(before.module), before.is_native)?;
        let keys = |it: &Function| {
            let signature = &it.code.signature;
            Vec::from_iter(signature.parameters.iter().chain([&signature.result]).map(|it| it.key))
        };
        ensure(keys(&runner.entry.function) == keys(&reference.entry.function), || {
            unsupported("an output in which the function has another type")
        })?;
        Ok(runner)
    }

    fn new(
        module: &'a Module,
        symbol: Symbol,
        reference: Option<&'a Module>,
        is_native: bool,
    ) -> Step<Self> {
        let options = if reference.is_some() { &OUTPUT } else { &REFERENCE };
        let mut machine = Machine::new(module, options, Choices::default());
        machine.state.reference = reference;
        (machine.state.context.is_alone, machine.state.is_native) = (true, is_native);
        let source = module.function(symbol).filter(|it| !it.blocks.is_empty());
        let source =
            source.ok_or_else(|| unsupported("a function that the module does not define"))?;
        let layout = &machine.state.shapes.layout;
        let (big_endian, pointer_size) = (layout.big_endian, layout.pointer_width as usize / 8);
        ensure(pointer_size != 0, || unsupported("pointers of other than 32 or 64 bits"))?;
        let launch = layout.is_gpu.then(|| Launch::of(module, source));
        let entry = Entry {
            function: machine.lowered(symbol)?,
            parameters: lower::parameters(&mut machine.state, source)?,
            is_kernel: launch.is_some() && is_kernel(module, symbol),
            launch,
            big_endian,
            pointer_size,
        };
        Ok(Runner { machine, entry: Rc::new(entry) })
    }

    /// What the reference does. Bit `n` of `choices` says which way the nth choice of LLVM's goes.
    pub fn record(&mut self, input: &Rc<Input>, steps: u64, choices: u64) -> Step<Record> {
        self.machine.state.context.choices = Choices::new(choices, None);
        let ended = self.run(input, steps);
        let record = self.machine.finish_record(ended, self.entry.result());
        self.machine.outside.input = None;
        record
    }

    /// How the output differs from the record, if it does. An error decides nothing.
    pub fn compare(
        &mut self,
        input: &Rc<Input>,
        record: &Rc<Record>,
        steps: u64,
    ) -> Step<Option<Mismatch>> {
        self.machine.state.context.choices = Choices::default();
        self.machine.outside.expected = Some(refine::Expected::new(record.clone()));
        let ended = self.run(input, steps);
        let mismatch = self.machine.finish_comparison(ended, &self.entry, record);
        (self.machine.outside.input, self.machine.outside.expected) = (None, None);
        mismatch
    }

    fn run(&mut self, input: &Rc<Input>, steps: u64) -> Step {
        let (machine, entry) = (&mut self.machine, &*self.entry);
        machine.restart(input, steps)?;
        // Work-items that wait at one barrier would look like one that repeats itself.
        machine.progress.restart(machine.state.reference.is_some() && entry.launch.is_none());
        machine.place_objects(input)?;
        let arguments = machine.place_arguments(entry, input);
        let ended = arguments.and_then(|arguments| match &entry.launch {
            Some(launch) => machine.run_grid(entry, launch, input, &arguments),
            None => machine
                .enter_function(entry, &arguments)
                .and_then(|()| machine.execute(0).map(drop)),
        });
        machine.want_variables();
        ended
    }

    pub fn module(&self) -> &'a Module {
        self.machine.state.module
    }

    pub fn is_output(&self) -> bool {
        self.machine.state.reference.is_some()
    }

    pub fn is_native(&self) -> bool {
        self.machine.state.is_native
    }

    pub fn trace(&self) -> &Trace {
        &self.machine.state.context.trace
    }

    pub fn steps(&self) -> u64 {
        self.machine.state.context.steps
    }

    /// How many choices between two results the last run met.
    pub fn choices(&self) -> u64 {
        self.machine.state.context.choices.count
    }

    /// The constants of the code that has been lowered.
    pub fn constants(&self) -> &[Cell] {
        &self.machine.state.registers.constants
    }

    /// The function's registers, as the last run left them.
    pub fn registers(&self) -> impl Iterator<Item = &Cell> {
        self.machine.state.registers.stack.iter().take(self.entry.function.code.cells)
    }

    /// How many of the function's blocks some run has reached, and how many it has.
    pub fn blocks(&self) -> (usize, usize) {
        let reached = &self.entry.function.reached[2.min(self.entry.function.reached.len())..];
        (1 + reached.iter().filter(|it| it.get()).count(), 1 + reached.len())
    }

    /// What all runs so far have reached.
    pub fn coverage(&mut self) -> Coverage {
        let uncalled = self.is_uncalled().then_some(self.entry.function.code.symbol);
        Coverage { alone: Some(self.is_native()), uncalled, ..self.machine.coverage() }
    }

    pub fn is_uncalled(&self) -> bool {
        let symbol = self.entry.function.code.symbol;
        let module = self.module();
        module.referrers(symbol).all(|it| it.symbol == symbol || !it.is_function())
            && module
                .function(symbol)
                .is_some_and(|it| it.instructions().all(|it| it.called_function() != Some(symbol)))
    }

    /// Why the last run stopped, with its places.
    pub fn ending(&self, halt: &Halt) -> Ending {
        self.machine.ending(halt)
    }
}

impl Entry {
    fn result(&self) -> &Shape {
        &self.function.code.signature.result
    }
}

/// Why a function could not be lowered.
pub(crate) fn refusal(halt: &Halt) -> Ending {
    match halt {
        Halt::Stop { ending, what, .. } => {
            ending(crate::Stop { what: what.clone(), at: None, origin: None })
        }
        Halt::Over(limit) => Ending::OverLimit(*limit),
        _ => Ending::OverLimit(Limit::Steps),
    }
}

impl Machine<'_> {
    fn ending(&self, halt: &Halt) -> Ending {
        match halt {
            Halt::Stop { ending, what, origin } => {
                stopped(&self.state, *ending, what.clone(), *origin)
            }
            _ => refusal(halt),
        }
    }

    fn restart(&mut self, input: &Rc<Input>, steps: u64) -> Step {
        self.frames.drain(..).for_each(|it| it.function.active.set(0));
        (self.library, self.callbacks) = Default::default();
        let outside = &mut self.outside;
        (outside.input, outside.mismatch) = (Some(input.clone()), None);
        outside.record = Record::default();
        outside.objects.clear();
        outside.turns.values_mut().for_each(|it| *it = 0);
        self.state.context.limits.steps = steps;
        self.state.context.trace.restart(input.objects.len());
        self.state.restart()
    }

    /// Makes the function's frame, as a call would.
    fn enter_function(&mut self, entry: &Entry, arguments: &[Cell]) -> Step {
        self.state.context.site = NOWHERE;
        let (height, base) = (self.height(), self.reserve_frame(&entry.function)?);
        let mut at = base;
        self.state.registers.stack[base..][..arguments.len()].copy_from_slice(arguments);
        for Parameter { shape, copied, .. } in &entry.parameters {
            if let Some((size, alignment)) = *copied {
                ensure(shape.cells == 1, || undefined("`byval` is on what is not a pointer"))?;
                self.state.registers.stack[at] =
                    self.state.copy_argument(self.state.registers.stack[at], size, alignment)?;
            }
            at += shape.cells as usize;
        }
        self.enter(Frame::new(entry.function.clone(), base, height))
    }
}
