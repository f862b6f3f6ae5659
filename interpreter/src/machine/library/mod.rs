//! The C library, as glibc behaves where the standard leaves no doubt, and the parts of libstdc++
//! and of Rust's library that small programs call. Nothing leaves the run.

mod cxx;
mod cxxabi;
mod decimal;
mod heap;
mod printf;
mod rust;
mod save_area;
mod stdio;
mod stdlib;
mod string;
mod variadic;

pub(super) use save_area::Offsets;

use super::{Machine, exception};
use crate::code::{Intrinsic, Signature, Slot};
use crate::halt::{Step, unsupported};
use crate::lane::Cell;
use crate::memory::Access;
use crate::shape::{Class, Form};
use crate::table::{intrinsic_family, library_name};
use crate::word::Word;

/// Takes one cell for each parameter, of which those that are not pointers are known.
pub(super) type Builtin = fn(&mut Machine, &[Cell]) -> Step<Cell>;
/// A prototype, as `Signature::is` reads it, and what the function does.
pub(super) type Entry = (&'static str, Builtin);

/// The prototype of a function that never returns and reads no argument.
pub(super) const ANY: &str = "*";
const USUAL_PARAMETERS: usize = 6;
const MOST_PARAMETERS: usize = 23;

#[derive(Default)]
pub(super) struct Library {
    pub output: Vec<u8>,
    /// Where the last of it went, if not to standard output.
    stream: Option<usize>,
    /// Each handler, with its argument if it takes one.
    pub at_exit: Vec<(Cell, Option<Cell>)>,
    random: Vec<u32>,
    /// The pointers that `__ctype_b_loc` and its kin return.
    character_tables: [Option<Cell>; 3],
    pub rust: rust::Writers,
    errors: cxx::stdexcept::Vtable,
    /// The second member of a result that has two.
    second: Option<Cell>,
}

impl Library {
    /// The function behind a pointer in one of the library's own vtables.
    pub fn method_at(&self, pointer: Cell) -> Option<Entry> {
        self.rust.method_at(pointer).or_else(|| self.errors.method_at(pointer))
    }
}

pub(super) fn find(name: &str) -> Option<Entry> {
    let name = match intrinsic_family(name) {
        Some(family) => name[.."llvm.".len() + family.len()].into(),
        None => library_name(name),
    };
    [
        stdio::find,
        string::find,
        heap::find,
        stdlib::find,
        variadic::find,
        cxxabi::find,
        cxx::find,
        rust::find,
    ]
    .iter()
    .find_map(|find| find(&name))
}

/// Whether programs only pass this symbol's address about.
pub(super) fn is_only_named(name: &str) -> bool {
    matches!(
        name,
        "__dso_handle"
            | "_ZSt7nothrow"
            | "__gxx_personality_v0"
            | "__gcc_personality_v0"
            | "rust_eh_personality"
    ) || name.starts_with("_ZTVN10__cxxabiv1")
        || exception::is_known_type(name)
}

impl Machine<'_> {
    pub(super) fn run_intrinsic(&mut self, intrinsic: &Intrinsic, to: Slot) -> Step {
        let Intrinsic { name, signature, arguments } = intrinsic;
        let entry =
            find(name).filter(|(prototype, _)| signature.is(prototype, self.state.pointer_width()));
        let (_, builtin) = entry.ok_or_else(|| unsupported(format!("a call to @{name}")))?;
        self.run_builtin(builtin, signature, arguments.iter().map(|it| it.slot), to)
    }

    pub(super) fn run_builtin(
        &mut self,
        builtin: Builtin,
        signature: &Signature,
        slots: impl Iterator<Item = Slot>,
        to: Slot,
    ) -> Step {
        // Few functions have many, and clearing room for them all would take longer than `malloc`.
        let arguments: &mut [Cell] = match signature.parameters.len() {
            ..=USUAL_PARAMETERS => &mut [Cell::ZERO; USUAL_PARAMETERS],
            _ => &mut [Cell::ZERO; MOST_PARAMETERS],
        };
        for (slot, (argument, shape)) in slots.zip(arguments.iter_mut().zip(&signature.parameters))
        {
            *argument = self.state.registers[slot];
            if !matches!(shape.form, Form::Scalar(scalar) if scalar.class == Class::Pointer) {
                *argument =
                    Cell::known(self.state.context.observe(argument, "a call to the library")?);
            }
        }
        let result = builtin(self, arguments)?;
        if let Ok((scalar, _)) = signature.result.lanes() {
            self.state.registers[to] =
                Cell { bits: result.bits & u64::mask(scalar.width), ..result };
        } else if let Some(second) = self.library.second.take() {
            self.state.registers.put(to, [result, second]);
        }
        Ok(())
    }

    /// The word so many words after `base`.
    fn field(&mut self, base: Cell, index: u64) -> Step<Cell> {
        let width = self.state.pointer_width();
        self.state.read_word(base.plus(index.wrapping_mul((width / 8).into())), width)
    }

    fn set_field(&mut self, base: Cell, index: u64, value: Cell) -> Step {
        let width = self.state.pointer_width();
        self.state.write_word(base.plus(index * u64::from(width / 8)), width, value)
    }

    /// An integer in memory that decides what the library does.
    fn number(&mut self, at: Cell, width: u32) -> Step<u64> {
        let value = self.state.read_word(at, width)?;
        self.state.context.observe(&value, "a call to the library")
    }

    fn bytes(&mut self, start: Cell, size: u64) -> Step<Vec<u8>> {
        self.bytes_until(start, size, |_| false)
    }

    fn write_bytes(&mut self, to: Cell, bytes: &[u8]) -> Step {
        let state = &mut self.state;
        let place =
            state.memory.reach(to, bytes.len() as u64, 1, Access::Write, &mut state.context)?;
        state.memory.objects[place.slot].write_bytes(place.offset, bytes);
        Ok(())
    }
}
