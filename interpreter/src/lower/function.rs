//! A function's prologue and its blocks.
//!
//! Each phi has a second register, which every predecessor writes before it branches. The phi is
//! then a plain copy, and all the phis of a block see the values from before any of them.

use bstr::ByteSlice;
use ir::{Function, Instruction, InstructionId, Opcode, Operand, Role, Statement, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Lowering;
use super::attributes::Attributes;
use super::global::plain_name;
use super::reductions::reordered;
use super::regions::Plan;
use crate::code::{Action, Block, BlockIndex, Code, Note, OpKind, Probe, Slot, Typed};
use crate::compute::Flags;
use crate::halt::{NOWHERE, Step, invalid, unsupported};
use crate::metadata::{is_system_function, is_users};
use crate::quick::Quick;
use crate::state::State;
use crate::track::Track;

/// An instruction that touches this many cells counts as one step.
const WORK_PER_STEP: u64 = 4;

pub(super) struct Body<'f> {
    pub function: &'f Function,
    pub attributes: Attributes<'f>,
    pub result: Attributes<'f>,
    pub returned: Option<Typed>,
    blocks: FxHashMap<Symbol, BlockIndex>,
    shadows: FxHashMap<Symbol, Typed>,
    /// For each block, the phis that it feeds, and with what.
    pub feeds: FxHashMap<Symbol, Vec<(Typed, &'f Statement, &'f Operand)>>,
    regions: Plan,
    /// The registers that hold the index of the first region, and the allocations before the call.
    first_region: Slot,
    pub births: Option<Slot>,
    reordered: FxHashSet<InstructionId>,
    pub is_watched: bool,
    is_recorded: bool,
    is_system: bool,
}

/// Lowers a definition, a maths function, or a declaration that the library implements or that is
/// made up.
pub(crate) fn function<'a>(
    state: &mut State<'a>,
    function: &'a Function,
    is_library: bool,
    is_made_up: bool,
) -> Step<Code> {
    let (caller, header) = (state.context.site, &*function.header);
    let is_defined = !function.blocks.is_empty();
    let is_watched = is_defined && state.options.watch == Some(function.symbol);
    let mut body = Body {
        function,
        attributes: Attributes::of_function(state.module, header),
        result: Attributes::of_result(header),
        returned: None,
        blocks: function.blocks.iter().map(|block| block.name).zip(1..).collect(),
        shadows: FxHashMap::default(),
        feeds: FxHashMap::default(),
        regions: match state.context.any_choice {
            true => Plan::default(),
            false => Plan::new(state.module, function, &mut state.context)?,
        },
        first_region: Slot::ZERO,
        births: None,
        reordered: reordered(state.module, function, &mut state.context)?,
        is_watched,
        is_recorded: is_watched || is_defined && state.options.profile,
        is_system: !state.context.is_alone && is_system_function(state.module, header),
    };
    let mut lowering = Lowering::new(state);
    lowering.flushes = body.attributes.flushes_denormals();
    let signature = lowering.signature(
        header,
        Role::Parameter,
        function.return_type(),
        usize::MAX,
        header.variadic,
    )?;
    let parameters = lowering.prologue(&mut body)?;
    let mut local_bytes = 0;
    if is_defined {
        lowering.declare_values(&mut body);
        // A profile has the address of each local.
        if !body.is_recorded {
            local_bytes = lowering.promote_locals(function)?;
        }
    } else {
        let result = lowering.temporary(signature.result.clone())?;
        match is_library || is_made_up {
            true => lowering.push(OpKind::Library, result.slot, 1)?,
            false => lowering.maths(
                &plain_name(header.at(header.name.unwrap_or_default())),
                Flags { nobuiltin: body.attributes.has("nobuiltin"), ..Flags::default() },
                &signature,
                &parameters,
                &result,
            )?,
        }
        lowering.ret(&body, result)?;
    }
    // The prologue falls into the entry block, and pays for it.
    let mut blocks = vec![Block { first_op: 0, steps: 1 + lowering.work / WORK_PER_STEP }];
    for (index, block) in function.blocks.iter().enumerate() {
        blocks.push(lowering.block(&body, index, block)?);
    }
    blocks[0].steps += blocks.get(1).map_or(0, |entry| entry.steps - 1);
    lowering.initialise_pending()?;
    let contract = is_made_up.then(|| lowering.contract(header, Role::Parameter));
    let Lowering { ops, cells, .. } = lowering;
    state.context.site = caller;
    let [nounwind, willreturn, norecurse, nosync] =
        ["nounwind", "willreturn", "norecurse", "nosync"].map(|it| body.attributes.has(it));
    Ok(Code {
        symbol: function.symbol,
        signature,
        cells: cells as usize,
        quick: ops.iter().map(Quick::of).collect(),
        ops,
        blocks,
        local_bytes,
        nounwind,
        willreturn,
        norecurse,
        nosync,
        contract,
    })
}

impl Lowering<'_, '_> {
    fn prologue(&mut self, body: &mut Body) -> Step<Vec<Typed>> {
        let (function, mut parameters) = (body.function, Vec::new());
        for (symbol, parameter) in function.typed_parameters() {
            parameters.push(self.temporary_of(&parameter.ty)?);
            self.values.extend(parameters.last().map(|value| (symbol, value.clone())));
        }
        if body.is_watched {
            self.note(Note::Arguments(parameters.clone()))?;
        }
        if body.is_recorded {
            self.note(Note::Block(function.symbol))?;
        }
        for ((symbol, parameter), value) in function.typed_parameters().zip(&parameters) {
            let attributes = Attributes::of_operand(&function.header, parameter);
            self.check_sret(&function.header, parameter, value)?;
            self.keep_promises(&attributes, value, "an argument")?;
            self.guard(&attributes, value)?;
            if attributes.has("returned") && value.shape.cells == 1 {
                body.returned = Some(value.clone());
            }
            if body.is_recorded {
                self.note(Note::Parameter(symbol, value.clone()))?;
            }
        }
        self.limit_effects(&body.attributes, parameters.iter())?;
        if body.regions.count() > 0 {
            body.first_region = self.tracked_register(Track::OpenRegions(body.regions.count()))?;
        }
        if body.result.has("noalias") && !function.blocks.is_empty() {
            body.births = Some(self.tracked_register(Track::CountBirths)?);
        }
        Ok(parameters)
    }

    /// Gives each result its registers. One that can have none fails where it is computed.
    fn declare_values<'f>(&mut self, body: &mut Body<'f>) {
        for instruction in body.function.instructions() {
            self.note_locals(body.function, instruction);
            let Some(symbol) = instruction.result else { continue };
            let Ok(value) = self.result(instruction) else { continue };
            if instruction.opcode == Opcode::Phi
                && let Ok(shadow) = self.temporary(value.shape.clone())
            {
                for (operand, block) in instruction.incoming() {
                    let feeds = block.local().map(|block| body.feeds.entry(block).or_default());
                    feeds
                        .into_iter()
                        .for_each(|it| it.push((shadow.clone(), instruction, operand)));
                }
                body.shadows.insert(symbol, shadow);
            }
            self.values.insert(symbol, value);
        }
    }

    pub(super) fn result(&mut self, instruction: &Instruction) -> Step<Typed> {
        let unknown = || unsupported(format!("this `{}`", instruction.keyword().as_bstr()));
        self.temporary_of(&self.state.module.result_type(instruction).ok_or_else(unknown)?)
    }

    fn block(&mut self, body: &Body, index: usize, block: &ir::Block) -> Step<Block> {
        let (first_op, mut count) = (self.ops.len(), 0);
        self.work = 0;
        if body.is_recorded {
            self.note(Note::Block(block.name))?;
        }
        self.probe(Probe::Block(self.state.sites.len() as u32))?;
        for region in body.regions.loops_headed_by(index) {
            self.track(Track::NextIteration(region), body.first_region)?;
        }
        for instruction in block.instructions.iter().filter(|it| !it.is_debug_info()) {
            self.site = NOWHERE;
            // With no site, what it does is blamed on the user's call that led here.
            if !body.is_system || is_users(self.state.module, instruction) {
                self.site = self.state.sites.len() as u32;
                self.state.sites.push((body.function.symbol, instruction.id));
            }
            self.state.context.site = self.site;
            self.is_reordered = body.reordered.contains(&instruction.id);
            self.is_inexact = self.state.context.is_alone && instruction.part("!fpmath").is_some();
            if body.regions.count() > 0 {
                self.enter_regions(body, index, instruction)?;
            }
            if let Err(halt) = self.statement(body, block.name, instruction) {
                self.push(OpKind::Do(Action::Halt(halt)), Slot::ZERO, 1)?;
            }
            count += 1;
        }
        if !block.terminator().is_some_and(|last| last.opcode.is_terminator()) {
            self.push(OpKind::Do(Action::Halt(invalid())), Slot::ZERO, 1)?;
        }
        self.site = NOWHERE;
        Ok(Block { first_op, steps: (self.work / WORK_PER_STEP).max(count).max(1) })
    }

    fn enter_regions(&mut self, body: &Body, block: usize, instruction: &Instruction) -> Step {
        let restarted =
            body.regions.restarted_by(self.state.module, body.function, block, instruction);
        if !restarted.is_empty() {
            self.track(Track::Restart(restarted), body.first_region)?;
        }
        match body.regions.memberships.get(&instruction.id) {
            Some(memberships) => self.track(Track::Join(memberships.clone()), body.first_region),
            // The `invoke` that led here did not get to leave.
            None if instruction.opcode.is_pad() => self.track(Track::Leave, body.first_region),
            None => Ok(()),
        }
    }

    fn statement(&mut self, body: &Body, block: Symbol, instruction: &Instruction) -> Step {
        let to = match instruction.result.and_then(|symbol| self.values.get(&symbol)) {
            Some(value) => value.clone(),
            None => self.result(instruction)?,
        };
        let targets =
            instruction.successors().map(|it| body.blocks.get(&it).copied().ok_or_else(invalid));
        let targets = targets.collect::<Step<Vec<_>>>()?;
        match (instruction.opcode, &targets[..]) {
            (Opcode::Phi, _) => {
                let shadow =
                    instruction.result.and_then(|it| body.shadows.get(&it)).ok_or_else(invalid)?;
                self.copy(shadow, &to)?;
                self.check_float_flags(instruction, &to)?;
            }
            (Opcode::Invoke, [_, unwind]) => {
                self.feed(body, block)?;
                self.call(instruction, &to, Some(*unwind))?;
            }
            (opcode, _) if opcode.is_terminator() => {}
            _ => self.instruction(instruction, &to)?,
        }
        if body.regions.memberships.contains_key(&instruction.id) {
            self.track(Track::Leave, body.first_region)?;
        }
        if let Some(symbol) = instruction.result.filter(|_| body.is_recorded) {
            self.note(Note::Value(symbol, to))?;
        }
        if instruction.opcode.is_terminator() {
            self.feed(body, block)?;
            self.terminator(body, instruction, &targets)?;
        }
        Ok(())
    }

    /// Recording is not the program's work, so a profile changes no count of steps.
    pub(super) fn note(&mut self, note: Note) -> Step {
        let work = self.work;
        self.push(OpKind::Note(note), Slot::ZERO, 0)?;
        self.work = work;
        Ok(())
    }
}
