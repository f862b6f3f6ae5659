//! Globals get their addresses and contents when a function that mentions them is lowered.

use std::rc::Rc;

use bstr::ByteSlice;
use ir::{Bytes, Item, ItemKind, Span, Symbol, Type, Value};

use super::Lowering;
use super::alone::is_shared;
use super::attributes::alignment;
use super::ostream::is_ostream;
use crate::halt::{Halt, NOWHERE, Step, ensure, invalid, unsupported};
use crate::lane::Cell;
use crate::memory::{Declared, Kind, Place};
use crate::shape::Shape;
use crate::state::State;
use crate::table::RustName;

/// A global's name with no sigil and no quotes.
pub(crate) fn plain_name(written: &[u8]) -> String {
    let name = written.to_str_lossy();
    name.trim_start_matches('@').trim_matches('"').trim_start_matches("\\01").into()
}

pub(crate) fn is_library_variable(name: &str) -> bool {
    matches!(name, "stdout" | "stderr" | "__libc_single_threaded")
        || is_ostream(name)
        || is_panic_count(name)
}

/// A `Mutex` of Rust's reads it. It stays zero, as a panic ends the run.
fn is_panic_count(name: &str) -> bool {
    RustName::of(name).is_some_and(|it| it.row() == "rust.panic_count.GLOBAL_PANIC_COUNT")
}

/// The cells of a variable's initialiser.
pub(crate) fn constant_value(state: &mut State, variable: &Item) -> Step<Vec<Cell>> {
    let (statement, mut lowering) = (variable.statement(), Lowering::new(state));
    let [value] = lowering.operands(statement)?;
    lowering.initialise_pending()?;
    Ok(state.registers.cells(value.slot, value.shape.cells).collect())
}

impl Lowering<'_, '_> {
    pub(super) fn global(&mut self, symbol: Symbol) -> Step<Cell> {
        if let Some(address) = self.state.addresses.get(&(symbol, None)) {
            return Ok(*address);
        }
        let item = self.state.module.item(symbol).ok_or_else(invalid)?;
        let statement = item.statement();
        ensure(statement.part("extern_weak").is_none() && statement.keyword() != b"ifunc", || {
            unsupported(format!("{}, whose address is up to the linker", item.name().as_bstr()))
        })?;
        if item.kind == ItemKind::Alias {
            let target = statement.operands.first().ok_or_else(invalid)?;
            let shape = self.shape(&Type::Pointer { space: 0, pointee: None })?;
            let target = self.constant(&statement.text, target.value, target.span, shape)?;
            return Ok(self.state.registers[target.slot]);
        }
        let address = match item.is_function() {
            true => self.allocate(Kind::Function(symbol), 1, alignment(statement).unwrap_or(1))?,
            false => self.variable(item)?,
        };
        self.state.memory.fresh(address).mergeable =
            statement.part("unnamed_addr").or(statement.part("local_unnamed_addr")).is_some();
        self.state.addresses.insert((symbol, None), address);
        Ok(address)
    }

    pub(super) fn block_address(&mut self, function: Symbol, block: Symbol) -> Step<Cell> {
        let address = match self.state.addresses.get(&(function, Some(block))) {
            Some(address) => *address,
            None => self.allocate(Kind::Block(function, block), 1, 1)?,
        };
        self.state.addresses.insert((function, Some(block)), address);
        Ok(address)
    }

    fn allocate(&mut self, kind: Kind, size: u64, alignment: u64) -> Step<Cell> {
        self.state.memory.allocate(kind, size, alignment, &mut self.state.context)
    }

    fn variable(&mut self, item: &Item) -> Step<Cell> {
        let (statement, symbol, name) = (item.statement(), item.symbol, plain_name(item.name()));
        let is_stream = matches!(&*name, "stdout" | "stderr") && !self.state.is_native;
        let is_outside =
            statement.operands.is_empty() && !is_stream || is_shared(self.state, statement);
        if is_outside && self.state.context.is_alone {
            return self.outside_variable(item);
        } else if statement.operands.is_empty() && name == "__libc_single_threaded" {
            let address = self.allocate(Kind::Library, 1, 1)?;
            self.state.memory.fresh(address).write_bytes(0, &[1]);
            return Ok(address);
        } else if statement.operands.is_empty() && is_panic_count(&name) {
            let address = self.allocate(Kind::Library, 8, 8)?;
            self.state.memory.fresh(address).write_bytes(0, &[0; 8]);
            return Ok(address);
        } else if statement.operands.is_empty() && is_ostream(&name) {
            return self.ostream(symbol);
        } else if statement.operands.is_empty() && is_library_variable(&name) {
            let width = self.state.pointer_width();
            let stream = self.allocate(Kind::Stream { is_output: name == "stdout" }, 1, 8)?;
            let address = self.allocate(Kind::Library, (width / 8).into(), 8)?;
            let State { memory, shapes, context, .. } = &mut *self.state;
            return memory
                .fresh(address)
                .write(0, width, stream, &shapes.layout, context)
                .map(|()| address);
        } else if statement.operands.is_empty() {
            let reason = unsupported(format!("@{name}, which is defined elsewhere"));
            return self.allocate(
                Kind::Opaque(symbol, reason),
                1,
                alignment(statement).unwrap_or(8),
            );
        }
        let ty = &statement.main_type().ok_or_else(invalid)?.1;
        let shape = self.shape(ty)?;
        let preferred = shape.variable_alignment();
        let kind = Kind::Variable { symbol, constant: statement.keyword() == b"constant" };
        let address = self.allocate(kind, shape.size, alignment(statement).unwrap_or(preferred))?;
        self.state.memory.fresh(address).declared = Declared::of(self.state.module, ty);
        self.pending.push(symbol);
        Ok(address)
    }

    /// A variable whose initialiser cannot be read halts the run only when it is accessed.
    pub(super) fn initialise_pending(&mut self) -> Step {
        (self.site, self.state.context.site) = (NOWHERE, NOWHERE);
        while let Some(symbol) = self.pending.pop() {
            let address = self.state.addresses[&(symbol, None)];
            match self.initialise_variable(symbol, address) {
                Err(halt) if matches!(*halt, Halt::Stop { .. }) => {
                    self.state.memory.fresh(address).kind = Kind::Opaque(symbol, halt);
                }
                other => other?,
            }
            if let Some(slot) = self.state.memory.slot(&address)
                && self.state.context.is_alone
                && self.state.memory.objects[slot].is_writable()
            {
                self.state.memory.keep_variable(slot);
            }
        }
        Ok(())
    }

    fn initialise_variable(&mut self, symbol: Symbol, address: Cell) -> Step {
        let statement = self.state.module.item(symbol).ok_or_else(invalid)?.statement();
        let initialiser = statement.operands.first().ok_or_else(invalid)?;
        let shape = self.shape(&initialiser.ty)?;
        let place =
            Place { slot: self.state.memory.slot(&address).ok_or_else(invalid)?, offset: 0 };
        self.state.memory.fresh(address).fill(
            0,
            shape.size as usize,
            Cell::ZERO,
            &mut self.state.context,
        )?;
        self.initialise(place, &shape, &statement.text, initialiser.value, initialiser.span)
    }

    /// An array is written element by element, as it may be larger than any value.
    fn initialise(
        &mut self,
        place: Place,
        shape: &Rc<Shape>,
        text: &Bytes,
        value: Value,
        span: Span,
    ) -> Step {
        let object = &mut self.state.memory.objects[place.slot];
        match value {
            _ if span.of(text) == b"zeroinitializer" => {}
            Value::Undefined => object.forget(place.offset, shape.stored as usize),
            Value::Aggregate if let Some(bytes) = ir::string_bytes(span.of(text)) => {
                ensure(bytes.len() as u64 == shape.size, invalid)?;
                object.write_bytes(place.offset, &bytes);
            }
            Value::Aggregate if shape.lanes().is_err() => {
                for (index, element) in (0..).zip(ir::elements(text, span)) {
                    let member = shape.member(index).ok_or_else(invalid)?;
                    let place = Place { offset: place.offset + member.offset as usize, ..place };
                    self.initialise(place, &member.shape, text, element.value, element.span)?;
                }
            }
            _ => {
                let kept = self.state.registers.constants.len();
                let constant = self.constant(text, value, span, shape.clone())?;
                let cells = Vec::from_iter(self.state.registers.cells(constant.slot, shape.cells));
                self.state.write(place, shape, &cells)?;
                let dropped = self.state.registers.constants.drain(kept..).len();
                self.state.context.release((dropped * size_of::<Cell>()) as u64);
            }
        }
        Ok(())
    }
}
