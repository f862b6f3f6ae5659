//! Calls of functions that the module only declares, which do what the input says.
//!
//! A call is pure unless it may both read and write state that the module cannot see. LLVM may
//! drop, repeat and move a pure call, so such a callee always does the same.

use std::rc::Rc;

use ir::{ItemKind, Symbol};

use super::record::{Call, DEPTH};
use super::{Function, Machine};
use crate::code::{CallSite, Contract, Signature, Slot};
use crate::compute::Context;
use crate::halt::{Halt, Step, ensure, invalid, unsupported};
use crate::input::{Data, Part};
use crate::lane::Cell;
use crate::memory::{Effects, Kind, Permission, Place};
use crate::shape::{Class, Form, Shape};
use crate::table::Known;

const CALL_STEPS: u64 = 16;

#[derive(Clone)]
pub(in crate::machine) struct Callee {
    pub name: Rc<str>,
    /// A callback has no declaration.
    pub symbol: Option<Symbol>,
    pub contract: Option<Rc<Contract>>,
    pub known: Option<Known>,
}

/// One call, with all that its site and its callee promise.
pub(super) struct External<'c> {
    pub callee: &'c Callee,
    pub site: Rc<Contract>,
    pub arguments: Vec<(Rc<Shape>, Vec<Cell>)>,
    effects: Effects,
}

impl External<'_> {
    pub fn contracts(&self) -> impl Iterator<Item = &Contract> {
        [&*self.site].into_iter().chain(self.callee.contract.as_deref())
    }

    pub fn is_pure(&self) -> bool {
        self.effects.inaccessible != Permission::ALL
            || self.callee.known.is_some_and(|it| it.is_pure)
    }

    pub fn is_speculatable(&self) -> bool {
        self.contracts().any(|it| it.is_speculatable)
    }

    fn never_returns(&self) -> bool {
        self.contracts().any(|it| it.never_returns)
            || self.callee.known.is_some_and(|it| it.never_returns)
    }

    /// LLVM may know more of a library function than its declaration says.
    fn reads_anywhere(&self) -> bool {
        self.effects.other.read
            && self.callee.known.is_none()
            && !self.site.is_scoped
            && !self.is_pure()
    }

    pub fn permission(&self, argument: usize) -> Permission {
        let own = self.contracts().filter_map(|it| it.arguments.get(argument).copied());
        let write = self.callee.known.is_none_or(|it| it.writes >> argument.min(31) & 1 != 0);
        let allowed =
            own.fold(self.effects.arguments & Permission { read: true, write }, |a, b| a & b);
        if self.site.is_scoped { Permission::NONE } else { allowed }
    }

    pub fn pointer(&self, argument: usize) -> Option<Cell> {
        let (shape, cells) = self.arguments.get(argument)?;
        matches!(shape.form, Form::Scalar(it) if it.class == Class::Pointer).then(|| cells[0])
    }
}

impl Machine<'_> {
    pub(in crate::machine) fn note_declared_call(
        &mut self,
        function: &Function,
        site: &CallSite,
    ) -> Step {
        // LLVM marks the parameters of the library's functions as `noundef`.
        if self.state.reference.is_none()
            && function.callee.as_ref().is_none_or(|it| it.known.is_some())
        {
            let fixed = site.arguments.iter().take(function.code.signature.parameters.len());
            let mut cells = fixed
                .flat_map(|it| self.state.registers.cells(it.value.slot, it.value.shape.cells));
            cells.try_for_each(|it| Context::require_defined(&it, "a call to the library"))?;
        }
        let library = &mut self.outside.record.library;
        if function.callee.is_some() {
            self.outside.site = site.contract.clone();
        } else if !library.contains(&function.code.symbol) {
            library.push(function.code.symbol);
        }
        Ok(())
    }

    /// The body of a declared function, whose frame has held the call to the declaration.
    pub(in crate::machine) fn run_declaration(
        &mut self,
        callee: &Callee,
        signature: &Signature,
        to: Slot,
    ) -> Step {
        let (mut arguments, mut slot) = (Vec::new(), Slot(0));
        for shape in &signature.parameters {
            arguments
                .push((shape.clone(), self.state.registers.cells(slot, shape.cells).collect()));
            slot = slot.plus(shape.cells);
        }
        let variadic = self.frames.last().into_iter().flat_map(|it| &it.variadic);
        arguments.extend(variadic.map(|it| (it.shape.clone(), it.cells.clone())));
        let site = self.outside.site.take().ok_or_else(invalid)?;
        self.run_external(callee, site, arguments, &signature.result, to)
    }

    /// Makes the call if it goes to a made-up function.
    pub(in crate::machine) fn run_callback(
        &mut self,
        site: &CallSite,
        pointer: Cell,
        to: Slot,
    ) -> Step<bool> {
        let object = self.state.memory.object(&pointer).filter(|it| it.address == pointer.bits);
        let Some(&Kind::Callback(number)) = object.map(|it| &it.kind) else { return Ok(false) };
        let callee = self.outside.callbacks.get(&number).ok_or_else(invalid)?.1.clone();
        let height = self.height();
        site.setup.iter().try_for_each(|op| self.state.run(op))?;
        let values = site.arguments.iter().map(|it| &it.value);
        let arguments = values.map(|it| {
            (it.shape.clone(), self.state.registers.cells(it.slot, it.shape.cells).collect())
        });
        let contract = site.contract.clone().ok_or_else(invalid)?;
        self.run_external(&callee, contract, arguments.collect(), &site.signature.result, to)?;
        let state = &mut self.state;
        state.memory.guards.release(
            height.guards,
            false,
            &mut state.memory.objects,
            &mut state.context,
        )?;
        state.free_locals(height.locals);
        Ok(true)
    }

    fn run_external(
        &mut self,
        callee: &Callee,
        site: Rc<Contract>,
        arguments: Vec<(Rc<Shape>, Vec<Cell>)>,
        result: &Rc<Shape>,
        to: Slot,
    ) -> Step {
        self.state.context.spend(CALL_STEPS)?;
        let effects = callee.contract.iter().fold(site.effects, |all, it| all & it.effects);
        let call = External { callee, site, arguments, effects };
        if !call.is_pure() {
            self.state.memory.guards.check_side_effect()?;
        }
        if let Some(reference) = self.state.reference {
            let is_declared =
                |it| reference.item(it).is_some_and(|it| it.kind == ItemKind::Declaration);
            ensure(callee.symbol.is_none_or(is_declared), || {
                unsupported(format!("a call to @{}, which only the output declares", callee.name))
            })?;
            self.expect_call(&call)?;
        } else {
            self.record_call(&call)?;
        }
        if call.never_returns() {
            ensure(!call.is_pure(), || unsupported("a `noreturn` call that has no side effects"))?;
            self.check_may_leave()?;
            return Err(Box::new(Halt::Leave));
        }
        let input = self.outside.input.clone().ok_or_else(invalid)?;
        let (turn, reply) = self.reply(&call, &input, result);
        let mut cells = Vec::new();
        match call.contracts().find_map(|it| call.arguments.get(it.returned?)) {
            Some((shape, passed)) if shape.cells == result.cells => cells.extend(passed),
            _ if result.cells == 0 => {}
            _ => {
                self.read_value(
                    reply.map_or(&Data::default(), |it| &it.result),
                    result,
                    &mut cells,
                )?;
                self.state.context.trace.read(&Part::Result(callee.name.clone(), turn), result);
                self.check_new_memory(&call, &input, cells[0])?;
            }
        }
        self.write_through_arguments(&call, turn, reply)?;
        self.state.registers.put(to, cells);
        Ok(())
    }

    /// A function that promises to return may throw, but whether the callee does is not known.
    pub(super) fn check_may_leave(&self) -> Step {
        let must_return = self.frames.iter().any(|it| it.function.code.willreturn);
        ensure(!must_return || self.state.context.any_choice, || {
            unsupported("a call that never returns, within a `willreturn` function")
        })
    }

    fn record_call(&mut self, call: &External) -> Step {
        let mut arguments = Vec::with_capacity(call.arguments.len());
        for (index, (shape, cells)) in call.arguments.iter().enumerate() {
            let depth = match call.permission(index).read {
                true if call.reads_anywhere() => DEPTH,
                true => call.pointer(index).is_some().into(),
                false => 0,
            };
            arguments.push(self.image_of_value(shape, cells, depth)?);
        }
        let mut objects = Vec::new();
        for index in (0..self.outside.objects.len()).filter(|_| call.reads_anywhere()) {
            let (placed, memory) = (self.outside.objects[index], &mut self.state.memory);
            let Some(slot) = memory.slot(&placed.pointer).filter(|_| !placed.is_private) else {
                continue;
            };
            if memory.objects[slot].watch.is_some_and(|it| it.is_unseen)
                && memory.is_readable_outside(slot, 0)
            {
                memory.objects[slot].watch.iter_mut().for_each(|it| it.is_unseen = false);
                let size = memory.objects[slot].size() as usize;
                objects.push((index, self.image(Place { slot, offset: 0 }, size, DEPTH - 1)?));
            }
        }
        let (callee, site, is_pure) = (call.callee.name.clone(), call.site.clone(), call.is_pure());
        let printed = self.library.output.len();
        self.outside.record.calls.push(Call { callee, site, arguments, is_pure, objects, printed });
        Ok(())
    }
}
