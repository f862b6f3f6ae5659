//! Runs lowered code: branches, calls and returns. Calls do not recurse on our own stack.

pub(crate) mod alone;
mod call;
mod exception;
mod library;
mod mixtures;
mod progress;
mod run;

pub use mixtures::run;
pub use run::{Outcome, Run, unmodelled};

use std::rc::Rc;

use ir::{Module, Symbol};
use rustc_hash::FxHashMap;

use crate::code::{BlockIndex, Code, OpKind, Slot};
use crate::compute::Choices;
use crate::halt::{Halt, NOWHERE, Site, Step, invalid, undefined};
use crate::lane::{Cell, Lane};
use crate::memory::Kind;
use crate::options::Options;
use crate::profile::Recorder;
use crate::quick;
use crate::shape::Shape;
use crate::state::State;
use crate::word::{Wide, Word};

struct Machine<'a> {
    state: State<'a>,
    functions: FxHashMap<Symbol, Rc<Function>>,
    /// The callees of direct calls.
    resolved: Vec<Rc<Function>>,
    frames: Vec<Frame>,
    /// How many calls from the library into the program are in progress.
    callbacks: usize,
    recorder: Recorder,
    library: library::Library,
    exceptions: exception::Exceptions,
    progress: progress::Progress,
    /// The caller and the callees of a function that runs alone.
    outside: alone::Outside,
}

struct Function {
    code: Code,
    is_declared: bool,
    builtin: Option<library::Builtin>,
    /// The type or module that a function of Rust's library belongs to.
    subject: String,
    /// If it is external and made up.
    callee: Option<alone::Callee>,
    /// How many frames it has.
    active: std::cell::Cell<usize>,
    /// Whether a branch or an exception has led to each block.
    reached: Vec<std::cell::Cell<bool>>,
}

struct Frame {
    function: Rc<Function>,
    /// The operation to go on with, while it is not the running frame.
    next: usize,
    /// The site of its latest call. Code from a system header has none of its own to go on with.
    site: Site,
    base: usize,
    height: Height,
    /// Where the caller wants the result, and where it goes on if this frame throws.
    result: Slot,
    unwind: Option<BlockIndex>,
    nounwind: bool,
    variadic: Vec<Variadic>,
    /// The memory that `va_start` points to.
    spilled: Cell,
    /// The registers that the parameters of a variadic function leave free.
    registers: library::Offsets,
    watched: Option<usize>,
}

/// How many locals, guards and regions there were before a call.
#[derive(Clone, Copy)]
struct Height {
    locals: usize,
    guards: (usize, usize),
    regions: usize,
}

/// An argument after the last parameter.
struct Variadic {
    cells: Vec<Cell>,
    shape: Rc<Shape>,
    byval: Option<(u64, u64)>,
}

impl<'a> Machine<'a> {
    fn new(module: &'a Module, options: &'a Options, choices: Choices) -> Self {
        Machine {
            state: State::new(module, options, choices),
            functions: FxHashMap::default(),
            resolved: Vec::new(),
            frames: Vec::new(),
            callbacks: 0,
            recorder: Recorder::default(),
            library: library::Library::default(),
            exceptions: exception::Exceptions::default(),
            progress: progress::Progress::new(options),
            outside: alone::Outside::default(),
        }
    }

    /// Runs until only `floor` frames are left, and gives the first cell of the last result.
    fn execute(&mut self, floor: usize) -> Step<Cell> {
        loop {
            match self.execute_frame(floor) {
                Ok(Some(result)) => return Ok(result),
                Ok(None) => {}
                Err(halt) if matches!(*halt, Halt::Unwind) => self.unwind(floor)?,
                Err(halt) => return Err(halt),
            }
        }
    }

    /// Runs the newest frame until it calls or returns.
    #[inline(always)]
    fn execute_frame(&mut self, floor: usize) -> Step<Option<Cell>> {
        let depth = self.frames.len() - 1;
        let (function, mut next) = (self.frames[depth].function.clone(), self.frames[depth].next);
        let code = &function.code;
        if next > 0 {
            self.state.context.site = self.frames[depth].site;
        }
        loop {
            if !matches!(code.quick[next].kind, quick::Kind::Slow) {
                next = self.state.run_quickly(code, &function.reached, next, self.progress.due);
            }
            let (op, state) = (&code.ops[next], &mut self.state);
            next += 1;
            if op.site != NOWHERE {
                state.context.site = op.site;
            }
            let target = match &op.kind {
                OpKind::Do(action) => {
                    state.act(action, op.to)?;
                    continue;
                }
                OpKind::Jump(target) => *target,
                OpKind::Branch(condition, targets) => {
                    targets[usize::from(
                        state.context.observe(&state.registers[*condition], "a branch")? != 0,
                    )]
                }
                OpKind::Switch(switch) => {
                    let value = if switch.value.scalar.width <= 64 {
                        state
                            .context
                            .observe(&state.registers[switch.value.slot], "a `switch`")?
                            .into()
                    } else {
                        let lane: Lane<Wide> = state.registers.lane(&switch.value, 0, op.site);
                        state.context.observe(&lane, "a `switch`")?.low()
                    };
                    *switch.cases.get(&value).unwrap_or(&switch.default)
                }
                OpKind::IndirectBranch(address, targets) => {
                    let slot = state.memory.find(
                        state.registers[*address],
                        "an `indirectbr`",
                        &mut state.context,
                    )?;
                    let is_target = |block| matches!(state.memory.objects[slot].kind, Kind::Block(f, b) if (f, b) == (code.symbol, block));
                    let target = targets.iter().find(|(block, _)| is_target(*block));
                    target
                        .ok_or_else(|| {
                            undefined("an `indirectbr` goes to a block that it does not list")
                        })?
                        .1
                }
                OpKind::Call(site) => {
                    (self.frames[depth].next, self.frames[depth].site) = (next, state.context.site);
                    return self.call(site, op.to).map(|()| None);
                }
                OpKind::Return(value, cells) => return self.ret(*value, *cells, floor),
                OpKind::Barrier => {
                    (self.frames[depth].next, self.frames[depth].site) = (next, state.context.site);
                    return Err(Box::new(Halt::Barrier));
                }
                OpKind::Library if let Some(callee) = &function.callee => {
                    self.run_declaration(callee, &code.signature, op.to)?;
                    continue;
                }
                OpKind::Library => {
                    self.run_builtin(
                        function.builtin.ok_or_else(invalid)?,
                        &code.signature,
                        (0..).map(Slot),
                        op.to,
                    )?;
                    continue;
                }
                OpKind::Intrinsic(intrinsic) => {
                    self.run_intrinsic(intrinsic, op.to)?;
                    continue;
                }
                OpKind::LandingPad(types, is_cleanup) => {
                    self.land(types, *is_cleanup, op.to)?;
                    continue;
                }
                OpKind::Resume(exception) => {
                    return Err(self.resume(self.state.registers[*exception]));
                }
                OpKind::NextArgument(list, scalar) => {
                    let cells = self.next_in_list(self.state.registers[*list], *scalar)?;
                    self.state.registers.put(op.to, cells);
                    continue;
                }
                OpKind::Note(note) => {
                    let (watched, printed) =
                        (&mut self.frames[depth].watched, self.library.output.len());
                    self.recorder.note(note, code.symbol, watched, printed, state)?;
                    continue;
                }
            };
            function.reached[target].set(true);
            let block = code.blocks[target];
            self.state.context.spend(block.steps)?;
            if self.state.context.steps >= self.progress.due {
                self.check_progress(target)?;
            }
            next = block.first_op;
        }
    }
}
