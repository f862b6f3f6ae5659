//! Puts an input into a run's memory and registers.

use ir::{Item, ItemKind, Module, Space, Symbol};

use super::{Callee, Entry, Final, Machine};
use crate::halt::{Step, ensure, invalid, undefined, unsupported};
use crate::input::{Data, Input, Object, Part, Target};
use crate::lane::{Cause, Cell};
use crate::lower::{self, plain_name};
use crate::memory::{Allocator, Kind, Place, Watch};
use crate::shape::Shape;
use crate::trace::{Feed, Want};
use crate::word::Word;

const MOST_ALIGNED: u64 = 1 << 16;

/// An object of the input.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub pointer: Cell,
    /// A `noalias` result has returned it.
    pub is_new: bool,
    /// Its contents matter only as far as a pointer to it gets out.
    pub is_private: bool,
}

/// The global of this plain name.
pub(super) fn named<'m>(module: &'m Module, name: &str) -> Option<&'m Item> {
    let spelled = |prefix| {
        module.item(Symbol::named(Space::Global, format!("\"{prefix}{name}\"").as_bytes()))
    };
    let plain = module.item(Symbol::unquoted(Space::Global, name.as_bytes()));
    plain.or_else(|| spelled("")).or_else(|| spelled("\\01"))
}

impl Machine<'_> {
    /// Whether the rest of the program may have given a variable any contents.
    fn is_outside_variable(&self, item: &Item) -> bool {
        item.kind == ItemKind::Variable && !lower::is_internal(item) && {
            let statement = item.statement();
            (statement.operands.is_empty() || statement.keyword() != b"constant")
                && !lower::is_shared(&self.state, statement)
        }
    }

    pub(super) fn place_objects(&mut self, input: &Input) -> Step {
        for (index, object) in input.objects.iter().enumerate() {
            let pointer = match self.variable_for(index, object)? {
                Some(pointer) => pointer,
                None => self.allocate_object(object)?,
            };
            self.state.memory.fresh(pointer).watch =
                Some(Watch { given: Some(index), ..Watch::default() });
            self.outside.objects.push(Placed { pointer, is_new: false, is_private: false });
        }
        for (index, object) in input.objects.iter().enumerate() {
            let slot =
                self.state.memory.slot(&self.outside.objects[index].pointer).ok_or_else(invalid)?;
            let size = self.state.memory.objects[slot].size() as usize;
            self.write_data(Place { slot, offset: 0 }, &object.data, size)?;
            self.feed(Place { slot, offset: 0 }, size, Part::Object(index));
        }
        Ok(())
    }

    fn allocate_object(&mut self, object: &Object) -> Step<Cell> {
        // A GPU's backend widens an atomic access to a word.
        let unit = if self.state.shapes.layout.is_gpu { 4 } else { 1 };
        let size = (object.data.bytes.len().max(1) as u64).next_multiple_of(unit);
        let alignment = object.alignment.clamp(unit, MOST_ALIGNED).next_power_of_two();
        let (memory, context) = (&mut self.state.memory, &mut self.state.context);
        let pointer = memory.allocate(Kind::Heap(Allocator::Outside), size, alignment, context)?;
        memory.fresh(pointer).fill(0, size as usize, Cell::ZERO, context).map(|()| pointer)
    }

    /// The address of the variable that an object is, if this module leaves it to the outside.
    fn variable_for(&mut self, index: usize, object: &Object) -> Step<Option<Cell>> {
        let Some(name) = &object.global else { return Ok(None) };
        let Some(item) = named(self.state.module, name).filter(|it| self.is_outside_variable(it))
        else {
            let expected =
                self.outside.expected.as_ref().and_then(|it| it.record.objects.get(index));
            return match expected.is_none_or(|it| *it == Final::Untouched) {
                true => Ok(None),
                false => Err(unsupported(format!("an output that no longer exports @{name}"))),
            };
        };
        let pointer = lower::address_of(&mut self.state, item.symbol)?;
        let object = self.state.memory.object(&pointer);
        Ok(object
            .is_some_and(|it| it.watch.is_some_and(|it| it.given.is_none()))
            .then_some(pointer))
    }

    /// The variables that the run used, and that the input should have had a say in.
    pub(super) fn want_variables(&mut self) {
        for slot in Vec::from_iter(self.state.memory.touched_variables()) {
            let object = &self.state.memory.objects[slot];
            let Kind::Variable { symbol, constant } = object.kind else { continue };
            let Some(item) = self.state.module.item(symbol) else { continue };
            self.outside.record.uses_variables |=
                !constant && !item.statement().operands.is_empty();
            if object.given().is_none() && self.is_outside_variable(item) {
                let want = Want::Variable(plain_name(item.name()), object.size() as usize);
                self.state.context.trace.wants.push(want);
            }
        }
    }

    pub(super) fn place_arguments(&mut self, entry: &Entry, input: &Input) -> Step<Vec<Cell>> {
        ensure(input.arguments.len() == entry.parameters.len(), || {
            undefined("the arguments do not fit")
        })?;
        let mut cells = Vec::with_capacity(entry.parameters.len());
        for (index, (argument, parameter)) in
            input.arguments.iter().zip(&entry.parameters).enumerate()
        {
            self.read_value(&argument.data, &parameter.shape, &mut cells)?;
            self.state.context.trace.read(&Part::Argument(index), &parameter.shape);
        }
        Ok(cells)
    }

    /// Appends the cells of the value that `data` holds.
    pub(super) fn read_value(&mut self, data: &Data, shape: &Shape, cells: &mut Vec<Cell>) -> Step {
        self.with_scratch(shape, |machine, place| {
            let (object, size) =
                (&mut machine.state.memory.objects[place.slot], shape.stored as usize);
            object.fill(0, size, Cell::ZERO, &mut machine.state.context)?;
            machine.write_data(place, data, size)?;
            machine.state.read(place, shape, cells);
            Ok(())
        })
    }

    /// Lends memory for one value, through which cells and bytes turn into each other.
    pub(super) fn with_scratch<T>(
        &mut self,
        shape: &Shape,
        work: impl FnOnce(&mut Self, Place) -> Step<T>,
    ) -> Step<T> {
        let (memory, context) = (&mut self.state.memory, &mut self.state.context);
        let pointer = memory.allocate(Kind::Heap(Allocator::Outside), shape.stored, 1, context)?;
        let slot = memory.slot(&pointer).ok_or_else(invalid)?;
        let result = work(self, Place { slot, offset: 0 });
        self.state.memory.free(slot, &mut self.state.context);
        result
    }

    /// Writes at most `size` bytes.
    pub(super) fn write_data(&mut self, place: Place, data: &Data, size: usize) -> Step {
        let size = size.min(data.bytes.len());
        self.state.memory.objects[place.slot].write_bytes(place.offset, &data.bytes[..size]);
        for pointer in
            data.pointers.iter().filter(|it| it.bytes().end <= size && matches!(it.size, 4 | 8))
        {
            let (cell, width) = (self.address_of(&pointer.target)?, u32::from(pointer.size) * 8);
            let (cell, mask) = (cell.plus(pointer.offset as u64), u64::mask(width));
            let cell = Cell { bits: cell.bits & mask, unknown: cell.unknown & mask, ..cell };
            let state = &mut self.state;
            let offset = place.offset + pointer.at as usize;
            state.memory.objects[place.slot].write(
                offset,
                width,
                cell,
                &state.shapes.layout,
                &mut state.context,
            )?;
        }
        let (object, context) =
            (&mut self.state.memory.objects[place.slot], &mut self.state.context);
        let poison = Cell::poison(Cause::Constant, context.site);
        let mut poisoned = data.poison.iter().map(|at| *at as usize).filter(|at| *at < size);
        poisoned.try_for_each(|at| object.fill(place.offset + at, 1, poison, context))
    }

    pub(super) fn feed(&mut self, place: Place, size: usize, part: Part) {
        if self.state.context.is_reference_alone() {
            self.state.memory.objects[place.slot].feed(Feed {
                start: place.offset,
                size,
                part,
                at: 0,
            });
        }
    }

    pub(super) fn address_of(&mut self, target: &Target) -> Step<Cell> {
        let missing = || unsupported("a pointer to what the input does not have");
        match *target {
            Target::Null => Ok(Cell::ZERO),
            Target::Object(index) => {
                Ok(self.outside.objects.get(index).ok_or_else(missing)?.pointer)
            }
            Target::Callback(number) if let Some(made) = self.outside.callbacks.get(&number) => {
                Ok(made.0)
            }
            Target::Callback(number) => {
                let pointer = self.state.memory.allocate(
                    Kind::Callback(number),
                    1,
                    1,
                    &mut self.state.context,
                )?;
                let name = Input::callback_name(number).into();
                let callee = Callee { name, symbol: None, known: None, contract: None };
                self.outside.callbacks.insert(number, (pointer, callee));
                Ok(pointer)
            }
            Target::Global(ref name) => {
                let symbol = named(self.state.module, name).ok_or_else(missing)?.symbol;
                lower::address_of(&mut self.state, symbol)
            }
            Target::Private => Err(missing()),
        }
    }
}
