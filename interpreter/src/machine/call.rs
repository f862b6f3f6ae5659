//! Entering and leaving functions.

use std::iter::once_with;
use std::rc::Rc;

use ir::Symbol;

use super::{Frame, Function, Height, Machine, Variadic, alone, library};
use crate::code::{Argument, CallSite, Signature, Slot};
use crate::ending::Limit;
use crate::halt::{NOWHERE, Step, ensure, invalid, over, undefined, unsupported};
use crate::lane::Cell;
use crate::lower;
use crate::memory::{Allocator, Kind, Object};
use crate::table::{RustName, Treatment, treatment};
use crate::trace::Want;

/// Each call from the library into the program does recurse on our own stack.
const MOST_CALLBACKS: usize = 40;
const CELL_BYTES: u64 = size_of::<Cell>() as u64;

impl Machine<'_> {
    pub(super) fn lowered(&mut self, symbol: Symbol) -> Step<Rc<Function>> {
        if let Some(function) = self.functions.get(&symbol) {
            return Ok(function.clone());
        }
        if let Some(halt) = self.outside.refusals.get(&symbol) {
            return Err(halt.clone());
        }
        self.lower(symbol)
            .inspect_err(|halt| _ = self.outside.refusals.insert(symbol, halt.clone()))
    }

    fn lower(&mut self, symbol: Symbol) -> Step<Rc<Function>> {
        let source = self.state.module.function(symbol).ok_or_else(invalid)?;
        let name = lower::plain_name(source.header.at(source.header.name.unwrap_or_default()));
        let is_declared = source.blocks.is_empty();
        let known = match treatment(&name, self.state.is_native, self.state.shapes.layout.is_gpu) {
            _ if !is_declared || !self.state.context.is_alone => None,
            Treatment::Library => None,
            Treatment::MadeUp => Some(None),
            Treatment::Known(known) => Some(Some(known)),
        };
        let entry = library::find(&name).filter(|_| is_declared && known.is_none());
        ensure(
            !is_declared || entry.is_some() || known.is_some() || lower::is_maths(&name),
            || unsupported(format!("a call to @{name}")),
        )?;
        let code = self
            .state
            .for_all_runs(|it| lower::function(it, source, entry.is_some(), known.is_some()))?;
        let width = self.state.pointer_width();
        ensure(
            entry.is_none_or(|(prototype, _)| {
                prototype == library::ANY || code.signature.is(prototype, width)
            }),
            || unsupported(format!("@{name} with a type that is not the library's")),
        )?;
        let reached = vec![false.into(); code.blocks.len()];
        let subject =
            entry.and_then(|_| RustName::of(&name)).map(|it| it.subject).unwrap_or_default();
        let callee = known.map(|known| alone::Callee {
            name: name.into(),
            symbol: Some(symbol),
            known,
            contract: code.contract.clone(),
        });
        let builtin = entry.map(|it| it.1);
        let function =
            Function { code, builtin, subject, callee, active: 0.into(), reached, is_declared };
        Ok(self.functions.entry(symbol).or_insert(Rc::new(function)).clone())
    }

    pub(super) fn function_at(&mut self, pointer: Cell) -> Step<Rc<Function>> {
        let slot = self.state.memory.find(pointer, "a call", &mut self.state.context)?;
        match self.state.memory.objects[slot] {
            Object { kind: Kind::Function(symbol), address, .. } if address == pointer.bits => {
                self.lowered(symbol)
            }
            ref object => {
                object
                    .given()
                    .into_iter()
                    .for_each(|it| self.state.context.trace.want(Want::Function(it)));
                Err(undefined("a call goes to what is not a function"))
            }
        }
    }

    pub(super) fn call(&mut self, site: &CallSite, result: Slot) -> Step {
        let callee = self.state.registers[site.callee];
        if !site.is_direct
            && let Some((prototype, builtin)) = self.library.method_at(callee)
        {
            let fits = site.signature.is(prototype, self.state.pointer_width());
            ensure(fits, || unsupported("a method with a type that is not the library's"))?;
            let arguments = site.arguments.iter().map(|it| it.value.slot);
            return self.run_builtin(builtin, &site.signature, arguments, result);
        }
        if self.state.context.is_alone
            && !site.is_direct
            && self.run_callback(site, callee, result)?
        {
            return Ok(());
        }
        let function = match site.resolved.get() {
            Some(number) => self.resolved[*number].clone(),
            None => self.resolve(site, callee)?,
        };
        if function.is_declared && self.state.context.is_alone {
            self.note_declared_call(&function, site)?;
        }
        if site.builtin
            && !function.is_declared
            && self.elides_allocation(&function, site, result)?
        {
            return Ok(());
        }
        let height = self.height();
        site.setup.iter().try_for_each(|op| self.state.run(op))?;
        let (fixed, rest) = site
            .arguments
            .split_at_checked(function.code.signature.parameters.len())
            .ok_or_else(invalid)?;
        let base = self.reserve_frame(&function)?;
        let registers = &mut self.state.registers;
        let mut at = base;
        for argument in fixed {
            for cell in 0..argument.value.shape.cells {
                registers.stack[at] = registers[argument.value.slot.plus(cell)];
                at += 1;
            }
        }
        let (unwind, nounwind) = (site.unwind, site.nounwind);
        if function.code.signature.variadic {
            let frame = Frame { result, unwind, nounwind, ..Frame::new(function, base, height) };
            return self.enter_variadic(frame, fixed, rest);
        }
        self.prepare(&function, base, height)?;
        // This way the frame is built where it stays.
        self.frames.extend(once_with(|| Frame {
            result,
            unwind,
            nounwind,
            ..Frame::new(function, base, height)
        }));
        Ok(())
    }

    #[inline(never)]
    fn resolve(&mut self, site: &CallSite, callee: Cell) -> Step<Rc<Function>> {
        let function = self.function_at(callee)?;
        check_agreement(site, &function.code.signature)?;
        if site.callee.is_constant() && site.resolved.set(self.resolved.len()).is_ok() {
            self.resolved.push(function.clone());
        }
        Ok(function)
    }

    #[inline(never)]
    fn enter_variadic(&mut self, mut frame: Frame, fixed: &[Argument], rest: &[Argument]) -> Step {
        for Argument { value, byval } in rest {
            self.state.context.reserve(CELL_BYTES * (2 + u64::from(value.shape.cells)))?;
            let cells = self.state.registers.cells(value.slot, value.shape.cells).collect();
            frame.variadic.push(Variadic { cells, shape: value.shape.clone(), byval: *byval });
        }
        let in_registers = fixed.iter().filter(|it| it.byval.is_none());
        in_registers.for_each(|it| _ = frame.registers.take(&it.value.shape));
        self.enter(frame)
    }

    /// LLVM may serve a `builtin` call of the program's own `new` and `delete` without them.
    #[cold]
    fn elides_allocation(&mut self, function: &Function, site: &CallSite, to: Slot) -> Step<bool> {
        let item = self.state.module.item(function.code.symbol).ok_or_else(invalid)?;
        let (name, width) = (lower::plain_name(item.name()), self.state.pointer_width());
        let entry = library::find(&name).filter(|it| site.signature.is(it.0, width));
        let (Some((_, builtin)), Some(first)) = (entry, site.arguments.first()) else {
            return Ok(false);
        };
        let elides = if name.starts_with("_Zn") {
            self.state.context.either("whether a `builtin` call of `new` is left out", false, true)
        } else {
            let object = self.state.memory.object(&self.state.registers[first.value.slot]);
            let is_elided =
                |it: &Object| matches!(it.kind, Kind::Heap(Allocator::New | Allocator::NewArray));
            name.starts_with("_Zd") && object.is_some_and(is_elided)
        };
        if elides {
            let arguments = site.arguments.iter().map(|it| it.value.slot);
            self.run_builtin(builtin, &site.signature, arguments, to)?;
        }
        Ok(elides)
    }

    /// Calls the program from the library. As in every C ABI, the callee may ignore the last
    /// arguments, and may return a word where none is wanted: on Arm a destructor returns `this`.
    pub(super) fn call_back(
        &mut self,
        pointer: Cell,
        prototype: &str,
        arguments: &[Cell],
    ) -> Step<Cell> {
        let function = self.function_at(pointer)?;
        let (signature, width) = (&function.code.signature, self.state.pointer_width());
        let count = signature.parameters.len().min(arguments.len());
        let (result, parameters) = prototype[.."v:".len() + count].split_at(1);
        let results = if result == "v" { "vipq" } else { result };
        let fits = |result| signature.is(&format!("{result}{parameters}"), width);
        ensure(signature.is(prototype, width) || results.chars().any(fits), || {
            undefined("the library is given a function of the wrong type")
        })?;
        self.call_code(function, &arguments[..count])
    }

    /// `arguments` has one cell for each parameter.
    pub(super) fn call_code(&mut self, function: Rc<Function>, arguments: &[Cell]) -> Step<Cell> {
        ensure(self.callbacks < MOST_CALLBACKS, || over(Limit::Depth))?;
        let (floor, site, base) =
            (self.frames.len(), self.state.context.site, self.reserve_frame(&function)?);
        self.state.registers.stack[base..][..arguments.len()].copy_from_slice(arguments);
        self.enter(Frame::new(function, base, self.height()))?;
        self.callbacks += 1;
        let result = self.execute(floor);
        self.callbacks -= 1;
        if floor > 0 && result.is_ok() {
            self.state.context.site = site;
        }
        result
    }

    #[inline(always)]
    pub(super) fn height(&self) -> Height {
        let memory = &self.state.memory;
        Height {
            locals: self.state.locals.len(),
            guards: memory.guards.height(),
            regions: memory.regions.height(),
        }
    }

    /// Makes room for a frame's registers, and says where they start.
    #[inline(always)]
    pub(super) fn reserve_frame(&mut self, function: &Function) -> Step<usize> {
        ensure(self.frames.len() < self.state.context.limits.depth, || over(Limit::Depth))?;
        let base = self.frames.last().map_or(0, |frame| frame.base + frame.function.code.cells);
        let (stack, end) = (&mut self.state.registers.stack, base + function.code.cells);
        if end > stack.len() {
            self.state.context.reserve((end - stack.len()) as u64 * CELL_BYTES)?;
            stack.resize(end, Cell::ZERO);
        }
        Ok(base)
    }

    pub(super) fn enter(&mut self, mut frame: Frame) -> Step {
        self.prepare(&frame.function, frame.base, frame.height)?;
        if frame.function.code.signature.variadic && !frame.function.is_declared {
            frame.spilled = self.spill(frame.registers, &frame.variadic)?;
        }
        self.frames.push(frame);
        Ok(())
    }

    /// All that entering a function takes but its frame.
    #[inline(always)]
    fn prepare(
        &mut self,
        Function { code, active, .. }: &Function,
        base: usize,
        height: Height,
    ) -> Step {
        ensure(!code.norecurse || active.get() == 0, || {
            undefined("a `norecurse` function recurses")
        })?;
        self.state.context.spend(code.blocks[0].steps)?;
        self.state.grow_stack(code.local_bytes)?;
        active.set(active.get() + 1);
        self.progress.enter(code.symbol);
        (self.state.registers.base, self.state.first_local) = (base, height.locals);
        Ok(())
    }

    /// Gives the result if the frame was the last above `floor`.
    pub(super) fn ret(&mut self, value: Slot, cells: u32, floor: usize) -> Step<Option<Cell>> {
        let registers = &mut self.state.registers;
        let last = (self.frames.len() == floor + 1)
            .then(|| if cells > 0 { registers[value] } else { Cell::ZERO });
        if let (None, [.., caller, frame]) = (last, &self.frames[..]) {
            for cell in 0..cells {
                registers.stack[caller.base + frame.result.plus(cell).0 as usize] =
                    registers[value.plus(cell)];
            }
        }
        if last.is_some() && self.state.context.is_alone {
            self.outside.result.clear();
            self.outside.result.extend(registers.cells(value, cells));
        }
        self.leave(false).map(|()| last)
    }

    #[inline(always)]
    pub(super) fn leave(&mut self, unwinds: bool) -> Step {
        let Some(frame) = self.frames.last() else { return Ok(()) };
        let state = &mut self.state;
        frame.function.active.set(frame.function.active.get() - 1);
        state.memory.guards.release(
            frame.height.guards,
            unwinds,
            &mut state.memory.objects,
            &mut state.context,
        )?;
        state.memory.regions.release(frame.height.regions, &mut state.context);
        state.free_locals(frame.height.locals);
        state.shrink_stack(frame.function.code.local_bytes);
        state.context.release(
            frame.variadic.iter().map(|it| CELL_BYTES * (2 + it.cells.len() as u64)).sum(),
        );
        if let Some(call) = frame.watched {
            self.recorder.leave(call, self.library.output.len());
        }
        self.frames.truncate(self.frames.len() - 1);
        self.progress.leave(self.frames.len());
        if let Some(caller) = self.frames.last() {
            (state.registers.base, state.first_local) = (caller.base, caller.height.locals);
        }
        Ok(())
    }
}

impl Frame {
    #[inline(always)]
    pub(super) fn new(function: Rc<Function>, base: usize, height: Height) -> Frame {
        let (result, spilled, variadic) = (Slot::ZERO, Cell::ZERO, Vec::new());
        Frame {
            function,
            next: 0,
            site: NOWHERE,
            base,
            height,
            result,
            unwind: None,
            nounwind: false,
            variadic,
            spilled,
            registers: library::Offsets::START,
            watched: None,
        }
    }
}

fn check_agreement(site: &CallSite, callee: &Signature) -> Step {
    ensure(callee.key == site.signature.key || callee.key == site.unprototyped_key, || {
        undefined(
            "a call differs from its callee in type, calling convention or how an argument is passed",
        )
    })?;
    // A direct call takes on its callee's attributes. Index 0 is the result.
    let agrees = |(index, (at_site, own)): (usize, (&Option<_>, &Option<_>))| match index {
        0 => at_site.is_none() || at_site == own,
        _ => own.is_none() || at_site == own || at_site.is_none() && site.is_direct,
    };
    ensure(site.signature.extensions.iter().zip(&callee.extensions).enumerate().all(agrees), || {
        undefined("a call differs from its callee in `zeroext` or `signext`")
    })
}
