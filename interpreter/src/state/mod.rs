//! Registers and memory, and the operations on them that need no call and no branch.

mod address;
mod aliasing;
mod locals;
mod probe;
mod promises;
mod quick;
mod registers;
mod track;
mod transfer;

pub(crate) use registers::{Registers, join};

use ir::{InstructionId, Module, Symbol};
use rustc_hash::FxHashMap;

use crate::code::{Action, Lanewise, Op, OpKind, Slot};
use crate::compute::{Choices, Context, repack};
use crate::ending::Limit;
use crate::gpu::Query;
use crate::halt::{Step, ensure, invalid, over, undefined, unsupported};
use crate::lane::{Cause, Cell, Lane};
use crate::memory::{Access, Kind, Memory, Tags};
use crate::options::{Limits, Options};
use crate::shape::Shapes;
use crate::table::Category;
use crate::word::{Wide, Word};

/// A compiled program has 8 MiB, and its frames hold more than its locals.
const STACK_BYTES: u64 = 6 << 20;

pub(crate) struct State<'a> {
    pub module: &'a Module,
    pub options: &'a Options,
    pub context: Context,
    pub shapes: Shapes<'a>,
    pub tags: Tags<'a>,
    pub registers: Registers,
    pub memory: Memory,
    /// The address of each global, or of a block of a function.
    pub addresses: FxHashMap<(Symbol, Option<Symbol>), Cell>,
    pub sites: Vec<(Symbol, InstructionId)>,
    /// The slots of the locals of all frames, and where the running function's begin.
    pub locals: Vec<usize>,
    pub first_local: usize,
    stack_bytes: u64,
    /// What the running work-item gets for each `Query`.
    pub answers: [Cell; Query::COUNT],
    /// The slots of the variables in a group's shared memory.
    pub shared: Vec<usize>,
    pub has_dynamic_shared: bool,
    pub volatile_bytes: u64,
    /// Whether allocation and output are made up like any other external call.
    pub is_native: bool,
    /// If this module is an optimiser's output, and one function of it runs alone: its input.
    pub reference: Option<&'a Module>,
}

impl<'a> State<'a> {
    pub fn new(module: &'a Module, options: &'a Options, choices: Choices) -> Self {
        let shapes = Shapes::new(module);
        State {
            module,
            options,
            context: Context::new(options, choices),
            memory: Memory::new(shapes.layout.pointer_width),
            shapes,
            tags: Tags::new(module),
            registers: Registers::default(),
            addresses: FxHashMap::default(),
            sites: Vec::new(),
            locals: Vec::new(),
            first_local: 0,
            stack_bytes: 0,
            answers: [Cell::ZERO; Query::COUNT],
            shared: Vec::new(),
            has_dynamic_shared: false,
            volatile_bytes: 0,
            is_native: false,
            reference: None,
        }
    }

    /// Forgets the last run, and keeps the code.
    pub fn restart(&mut self) -> Step {
        self.locals.clear();
        (self.first_local, self.stack_bytes, self.volatile_bytes) = (0, 0, 0);
        self.memory.restart(&mut self.context)
    }

    /// Where a function runs alone, what is lowered serves every input, so no input pays for it.
    pub fn for_all_runs<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let Context { steps, limits, site, is_alone, .. } = self.context;
        if !is_alone {
            return work(self);
        }
        self.context.limits.steps = steps.saturating_add(Limits::default().steps);
        let result = work(self);
        (self.context.steps, self.context.limits, self.context.site) = (steps, limits, site);
        result
    }

    pub fn pointer_width(&self) -> u32 {
        self.shapes.layout.pointer_width
    }

    /// Counts locals against the stack of the compiled program.
    pub fn grow_stack(&mut self, size: u64) -> Step {
        ensure(size <= STACK_BYTES - self.stack_bytes, || over(Limit::Depth))?;
        self.stack_bytes += size;
        Ok(())
    }

    pub fn shrink_stack(&mut self, size: u64) {
        self.stack_bytes -= size;
    }

    pub fn allocate_local(&mut self, size: u64, alignment: u64) -> Step<Cell> {
        self.grow_stack(size)?;
        let pointer = self.memory.allocate(Kind::Stack, size, alignment, &mut self.context)?;
        self.locals.extend(self.memory.slot(&pointer));
        Ok(pointer)
    }

    /// The copy that `byval` makes.
    pub fn copy_argument(&mut self, original: Cell, size: u64, alignment: u64) -> Step<Cell> {
        let copy = self.allocate_local(size, alignment)?;
        // The copy is the callee's own, whatever the callee promises about memory.
        self.memory.fresh(copy).birth = u64::MAX;
        // LLVM may read the original in place of the copy, and takes it to be as aligned.
        if self.context.is_reference_alone() {
            self.memory.reach(original, size, alignment, Access::Read, &mut self.context)?;
        }
        self.memory.copy(copy, original, size, &mut self.context)?;
        // A GPU's pointer to a local may be narrow.
        let width = if original.is_pointer() { original.unknown.length() } else { 64 };
        Ok(Lane { unknown: copy.unknown & u64::mask(width), ..copy })
    }

    #[inline]
    pub fn free_locals(&mut self, kept: usize) {
        if kept >= self.locals.len() {
            return;
        }
        for slot in self.locals.drain(kept..).rev() {
            self.stack_bytes -= self.memory.objects[slot].size();
            self.memory.free(slot, &mut self.context);
        }
    }

    /// Runs an operation that is not part of a function's own sequence.
    #[inline(never)]
    pub fn run(&mut self, op: &Op) -> Step {
        let OpKind::Do(action) = &op.kind else { return Err(invalid()) };
        self.act(action, op.to)
    }

    #[inline(always)]
    pub fn act(&mut self, action: &Action, to: Slot) -> Step {
        match action {
            Action::Move(from, cells) => self.registers.copy(to, *from, *cells),
            Action::Lanewise(op) if !op.is_wide => self.lanewise::<u64>(op, to)?,
            Action::Address(address) => self.registers[to] = self.address(address)?,
            Action::Load(transfer) => self.load(transfer, to)?,
            Action::Store(transfer) => self.store(transfer, to)?,
            Action::RequireDefined { cells, user } => (0..*cells)
                .try_for_each(|it| Context::require_defined(&self.registers[to.plus(it)], user))?,
            _ => self.act_rarely(action, to)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn act_rarely(&mut self, action: &Action, to: Slot) -> Step {
        let State { registers, context, memory, .. } = self;
        match *action {
            Action::Lanewise(ref op) => self.lanewise::<Wide>(op, to)?,
            Action::Select { condition, values, cells, width } => {
                let condition = registers[condition];
                for cell in 0..cells {
                    let [yes, no] = values.map(|value| registers[value.plus(cell)]);
                    let chosen = if condition.bits != 0 { yes } else { no };
                    let is_decided = condition.is_known() || yes == no && !condition.is_poison();
                    if !is_decided && yes.mark.max(no.mark).flaw.is_undefined() {
                        context.decide_poison(condition.mark.blurred(context.site))?;
                    }
                    registers[to.plus(cell)] = match is_decided {
                        true => chosen,
                        false => context.derived(chosen.bits, u64::mask(width), condition.mark),
                    };
                }
            }
            Action::Bitcast { from, cells, to: scalar } => {
                let cells: Vec<_> = registers.cells(from.slot, cells).collect();
                registers.put(
                    to,
                    repack(&cells, from.scalar, scalar, &self.shapes.layout, context.site),
                );
            }
            Action::Lane { vector, element, index, lanes, cells } => {
                self.lane(to, vector, element, index, lanes, cells)?
            }
            Action::Alloca { count, size, alignment, dormant, declared } => {
                let count = context.observe(&registers[count], "the size of a local")?;
                let pointer = self.allocate_local(size.saturating_mul(count), alignment)?;
                let object = self.memory.fresh(pointer);
                (object.dormant, object.declared) = (dormant, declared);
                self.registers[to] = pointer;
            }
            Action::CopyArgument { size, alignment } => {
                self.registers[to] = self.copy_argument(self.registers[to], size, alignment)?;
            }
            Action::Copy { arguments, may_overlap } => {
                let [to, from, size] = arguments.map(|slot| registers[slot]);
                self.copy(to, from, size, may_overlap)?;
            }
            Action::Fill(arguments) => {
                let [to, byte, size] = arguments.map(|slot| registers[slot]);
                self.fill(to, byte, size)?;
            }
            Action::Lifetime { pointer, starts, size }
                if !registers[pointer].mark.flaw.is_undefined() =>
            {
                let object = memory.slot(&registers[pointer]).map(|slot| &mut memory.objects[slot]);
                let object = object.filter(|it| {
                    matches!(it.kind, Kind::Stack) && it.address == registers[pointer].bits
                });
                let object = object.filter(|it| size >= it.size() || context.any_choice);
                let object = object
                    .ok_or_else(|| unsupported("a lifetime marker on other than a whole local"))?;
                context.spend_on_bytes(object.size())?;
                object.dormant = !starts;
                // One that is declared in a parallel loop is not shared by the iterations.
                object.declared.is_array &= starts;
                object.forget_history(context);
                object.forget(0, object.size() as usize);
            }
            Action::HideLocals(hidden) => {
                let locals = self.locals.get(self.first_local..).unwrap_or_default();
                locals.iter().for_each(|slot| memory.objects[*slot].hidden = hidden);
                context.spend(locals.len() as u64 / 16)?;
            }
            Action::Local(local) => self.local(local, to)?,
            Action::Track(ref track) => self.track(track, to)?,
            Action::Pattern(ref transfer, count) => self.store_pattern(transfer, to, count)?,
            Action::Check(ref check) => self.check(check, to)?,
            Action::Guard(rights, ref initializes) => {
                let mut pointer = registers[to];
                memory.guard(&mut pointer, rights, initializes, context)?;
                registers[to] = pointer;
            }
            Action::LimitEffects(effects, ref arguments) => {
                memory.limit_effects(effects, arguments.iter().map(|slot| registers[*slot]));
            }
            Action::Require(what) => {
                ensure(context.observe(&registers[to], "a promise")? != 0, || undefined(what))?;
            }
            Action::RequireSame(argument) => {
                let (argument, result) = (registers[argument], registers[to]);
                let is_moot = argument.mark.max(result.mark).flaw.is_undefined();
                ensure(is_moot || argument.bits == result.bits, || {
                    undefined("a result is not its `returned` argument")
                })?;
            }
            Action::When(condition, ref action)
                if context.observe(&registers[condition], "a mask")? != 0 =>
            {
                self.act(action, to)?
            }
            Action::Probe(ref probe) => self.probe(probe),
            Action::CountVolatile(size) => self.volatile_bytes += size,
            Action::Ask(query) => registers[to] = self.answers[query.index()],
            Action::Atomically(is_atomic) => {
                memory.races.iter_mut().for_each(|it| it.is_atomic = is_atomic);
                if memory.object(&registers[to]).is_some_and(|it| matches!(it.kind, Kind::Stack)) {
                    context.leave_undecided(Category::Metadata, "noalias.addrspace");
                }
            }
            Action::Halt(ref halt) => return Err(halt.clone()),
            _ => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn lanewise<W: Word>(&mut self, op: &Lanewise, to: Slot) -> Step {
        let State { registers, context, memory, .. } = self;
        let ([a, b, c], cells) = (&op.inputs, op.formula.result.cells());
        for lane in 0..op.lanes {
            let read = |input| registers.lane::<W>(input, lane, context.site);
            let lanes = [read(a), read(b), read(c)];
            let result = op.formula.apply(&lanes, context, |a, b| memory.are_distinct(a, b))?;
            if context.is_alone {
                op.formula.decide_poison(&lanes, &result, context)?;
            }
            registers.set_lane(to.plus(lane * cells), cells, result);
        }
        Ok(())
    }

    fn lane(
        &mut self,
        to: Slot,
        vector: Slot,
        element: Option<Slot>,
        index: Slot,
        lanes: u32,
        cells: u32,
    ) -> Step {
        let index = self.registers[index];
        let lane = match index.mark.flaw.is_undefined() {
            true => Err(Lane::marked(0, u64::MAX, index.mark)),
            false => match self.context.observe(&index, "the choice of a lane")? {
                lane if lane < lanes.into() => Ok(lane as u32),
                _ => Err(Lane::poison(Cause::Lane, self.context.site)),
            },
        };
        match (lane, element) {
            (Ok(lane), Some(element)) => self.registers.copy(to.plus(lane * cells), element, cells),
            (Ok(lane), None) => self.registers.copy(to, vector.plus(lane * cells), cells),
            (Err(flawed), _) => {
                let count = if element.is_some() { lanes * cells } else { cells };
                let poison = if flawed.is_poison() {
                    flawed
                } else {
                    Lane::poison(Cause::Uninitialised, flawed.mark.origin)
                };
                self.registers.put(to, (0..count).map(|_| poison));
            }
        }
        Ok(())
    }

    pub fn copy(&mut self, to: Cell, from: Cell, size: Cell, may_overlap: bool) -> Step {
        let size = self.context.observe(&size, "the length of a copy")?;
        if size == 0 {
            return Ok(());
        }
        self.memory.copy(to, from, size, &mut self.context)?;
        let overlaps = (1..size).contains(&to.bits.abs_diff(from.bits));
        ensure(may_overlap || !overlaps, || undefined("a `memcpy` between ranges that overlap"))
    }

    pub fn fill(&mut self, to: Cell, byte: Cell, size: Cell) -> Step {
        let State { context, memory, .. } = self;
        let size = context.observe(&size, "the length of a `memset`")?;
        if size == 0 {
            return Ok(());
        }
        let place = memory.reach(to, size, 1, Access::Write, context)?;
        context.spend_on_bytes(size)?;
        memory.objects[place.slot].fill(place.offset, size as usize, byte, context)
    }
}
