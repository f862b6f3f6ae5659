//! Finds a loop that must make progress, and comes back to the same state without any.
//!
//! Each time that the steps have doubled, one frame is watched for a while.

use ir::{Function, Instruction, ItemKind, Module, Opcode, Symbol};
use rustc_hash::FxHashSet;

use super::Machine;
use crate::code::BlockIndex;
use crate::halt::{Site, Step, undefined};
use crate::lane::Cell;
use crate::loops::{self, Loop};
use crate::lower::has_function_attribute;
use crate::memory::{Contents, Object};
use crate::options::Options;

pub(super) const ENDLESS: &str = "a loop that never ends";
const FIRST_WATCH: u64 = 1 << 15;
/// A watch lasts for this fraction of the steps before it.
const SHARE: u64 = 16;

pub(super) struct Progress {
    /// From this step on, each branch is looked at.
    pub due: u64,
    /// A watch that outlives its frame moves to a caller, below this depth.
    ceiling: usize,
    watch: Option<Watch>,
}

struct Watch {
    depth: usize,
    block: BlockIndex,
    registers: Vec<Cell>,
    /// Taken once the registers have repeated, as it may be large.
    memory: Option<Vec<Contents>>,
    blocks: FxHashSet<BlockIndex>,
    callees: FxHashSet<Symbol>,
}

impl Progress {
    pub fn new(options: &Options) -> Progress {
        let due = if options.any_choice { u64::MAX } else { FIRST_WATCH };
        Progress { due, ceiling: usize::MAX, watch: None }
    }

    /// For a function that runs alone. Any loop of an output must end, since its input did.
    pub fn restart(&mut self, must_end: bool) {
        self.rest(if must_end { FIRST_WATCH / 8 } else { u64::MAX });
    }

    #[inline]
    pub fn enter(&mut self, callee: Symbol) {
        if let Some(watch) = &mut self.watch {
            watch.callees.insert(callee);
        }
    }

    #[inline]
    pub fn leave(&mut self, depth: usize) {
        if self.watch.as_ref().is_some_and(|it| it.depth == depth) {
            (self.watch, self.ceiling) = (None, depth);
        }
    }

    fn rest(&mut self, steps: u64) {
        *self = Progress { due: steps.saturating_mul(2), ceiling: usize::MAX, watch: None };
    }
}

impl Machine<'_> {
    /// The newest frame is about to enter `block`.
    #[cold]
    pub(super) fn check_progress(&mut self, block: BlockIndex) -> Step {
        let Machine { state, frames, progress, .. } = self;
        let (depth, steps) = (frames.len() - 1, state.context.steps);
        if steps - progress.due > progress.due / SHARE {
            progress.rest(steps);
            return Ok(());
        }
        let (base, code) = (frames[depth].base, &frames[depth].function.code);
        let registers = &state.registers.stack[base..][..code.cells];
        let Some(watch) = &mut progress.watch else {
            progress.watch = (depth < progress.ceiling).then(|| Watch {
                depth,
                block,
                registers: registers.to_vec(),
                memory: None,
                blocks: FxHashSet::default(),
                callees: FxHashSet::default(),
            });
            return Ok(());
        };
        if watch.depth != depth {
            return Ok(());
        }
        // The prologue is block 0 of the code, and no block of the function.
        watch.blocks.insert(block - 1);
        if watch.block != block || watch.registers != registers {
            return Ok(());
        }
        let objects = &state.memory.objects;
        let is_small = objects.iter().map(Object::size).sum::<u64>() <= steps * SHARE;
        let contents = |it: &Object| it.extract(0, it.size() as usize);
        let memory = is_small.then(|| Vec::from_iter(objects.iter().map(contents)));
        if memory.is_some() && watch.memory.is_none() {
            watch.memory = memory;
            return Ok(());
        }
        let repeats = memory.is_some() && memory == watch.memory;
        let function = state.module.function(code.symbol).filter(|_| repeats);
        let latch =
            function.and_then(|it| watch.broken_latch(state.module, it, state.context.is_alone));
        progress.rest(steps);
        let Some(latch) = latch else { return Ok(()) };
        let site = state.sites.iter().position(|it| *it == (code.symbol, latch.id));
        state.context.site = site.map_or(state.context.site, |it| it as Site);
        Err(undefined(match state.context.is_alone {
            true => ENDLESS,
            false => "a loop that must make progress never ends, and has no side effects",
        }))
    }
}

impl Watch {
    /// A branch of the cycle that was seen, if the cycle breaks a promise to make progress.
    fn broken_latch<'m>(
        &self,
        module: &'m Module,
        function: &'m Function,
        must_end: bool,
    ) -> Option<&'m Instruction> {
        let is_silent = |instruction: &Instruction| !may_interact(module, instruction);
        let is_silent_callee = |symbol: &Symbol| {
            let callee = module.function(*symbol).filter(|it| !it.blocks.is_empty());
            callee.is_some_and(|it| it.instructions().all(is_silent))
        };
        let blocks = || function.blocks.iter().enumerate().filter(|it| self.blocks.contains(&it.0));
        if !blocks().flat_map(|it| &it.1.instructions).all(|it| is_silent(it))
            || !self.callees.iter().all(is_silent_callee)
        {
            return None;
        }
        let always = must_end || has_function_attribute(module, &function.header, "mustprogress");
        blocks().find_map(|(index, block)| {
            let branch: &Instruction = block.terminator()?;
            let is_marked =
                loops::properties(module, branch).any(|it| it.2 == "llvm.loop.mustprogress");
            let holds_cycle = Loop::of_latch(function, index)?.blocks.is_superset(&self.blocks);
            (holds_cycle && (always || is_marked)).then_some(branch)
        })
    }
}

fn may_interact(module: &Module, instruction: &Instruction) -> bool {
    let is_direct = || {
        let callee = instruction.called_function().and_then(|it| module.item(it));
        callee
            .is_some_and(|it| it.kind == ItemKind::Definition || instruction.intrinsic().is_some())
    };
    // The last argument of a copy says whether it is volatile.
    let is_volatile_copy = instruction.calls_intrinsic(&["mem"])
        && instruction
            .operands_in(ir::Role::Argument)
            .last()
            .is_none_or(|it| instruction.at(it.span) != b"false");
    matches!(instruction.opcode, Opcode::AtomicRmw | Opcode::CmpXchg | Opcode::Fence)
        || instruction.part("volatile").or(instruction.part("atomic")).is_some()
        || is_volatile_copy
        || instruction.calls_intrinsic(&["sideeffect"])
        || instruction.opcode.is_call() && !is_direct()
}
