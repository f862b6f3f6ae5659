//! C++ exceptions as the Itanium ABI has them, for classes with at most one base.

use ir::{Space, Symbol};

use super::Machine;
use crate::code::Slot;
use crate::halt::{Halt, Step, ensure, undefined, unsupported};
use crate::lane::Cell;
use crate::lower::plain_name;
use crate::memory::Kind;

/// Each class of `<stdexcept>` as it is mangled, with its base.
pub(super) const STANDARD_CLASSES: [(&str, &str); 9] = [
    ("St11logic_error", "St9exception"),
    ("St12domain_error", "St11logic_error"),
    ("St12length_error", "St11logic_error"),
    ("St12out_of_range", "St11logic_error"),
    ("St16invalid_argument", "St11logic_error"),
    ("St13runtime_error", "St9exception"),
    ("St11range_error", "St13runtime_error"),
    ("St14overflow_error", "St13runtime_error"),
    ("St15underflow_error", "St13runtime_error"),
];

#[derive(Default)]
pub(super) struct Exceptions {
    pub live: Vec<Exception>,
    /// The object that is being thrown, and those that are being handled.
    thrown: Option<Cell>,
    pub caught: Vec<Cell>,
}

#[derive(Clone, Copy)]
pub(super) struct Exception {
    pub object: Cell,
    pub class: Class,
    pub destructor: Cell,
    pub is_in_flight: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Class {
    /// By its `type_info`.
    Given(Cell),
    /// By its mangled name, as the program may never mention it.
    Library(&'static str),
}

const MOST_BASES: usize = 64;

impl Exceptions {
    pub fn find(&mut self, object: Cell) -> Step<&mut Exception> {
        let exception = self.live.iter_mut().find(|it| it.object.bits == object.bits);
        exception.ok_or_else(|| undefined("a handler is given what is not an exception"))
    }
}

impl Machine<'_> {
    pub(super) fn resume(&mut self, object: Cell) -> Box<Halt> {
        self.exceptions.thrown = Some(object);
        Box::new(Halt::Unwind)
    }

    /// Leaves frames up to the nearest `invoke`, whose landing pad may then pass the exception on.
    pub(super) fn unwind(&mut self, floor: usize) -> Step {
        while let Some(frame) = self.frames.last().filter(|_| self.frames.len() > floor) {
            ensure(!frame.nounwind && !frame.function.code.nounwind, || {
                undefined("an exception leaves a `nounwind` function")
            })?;
            let pad = frame.unwind;
            self.leave(true)?;
            if let (Some(pad), Some(caller)) = (pad, self.frames.last_mut()) {
                let block = caller.function.code.blocks[pad];
                caller.function.reached[pad].set(true);
                caller.next = block.first_op;
                return self.state.context.spend(block.steps);
            }
        }
        Err(Box::new(Halt::Unwind))
    }

    pub(super) fn land(&mut self, types: &[Slot], is_cleanup: bool, to: Slot) -> Step {
        let exception = *self.exceptions.find(self.exceptions.thrown.unwrap_or(Cell::ZERO))?;
        let ancestors =
            if types.is_empty() { Vec::new() } else { self.ancestors(exception.class)? };
        let catches = |ty: &Cell| *ty == Cell::ZERO || ancestors.contains(&ty.bits);
        let selector = match types.iter().map(|slot| self.state.registers[*slot]).find(catches) {
            Some(ty) => self.selector(ty),
            None if is_cleanup => Cell::ZERO,
            None => return Err(Box::new(Halt::Unwind)),
        };
        self.state.registers.put(to, [exception.object, selector]);
        Ok(())
    }

    pub(super) fn selector(&self, type_info: Cell) -> Cell {
        Cell::known(self.state.memory.slot(&type_info).map_or(1, |slot| slot as u64 + 2))
    }

    /// The addresses of a `type_info` and of those of its bases.
    fn ancestors(&mut self, class: Class) -> Step<Vec<u64>> {
        let mut type_info = match class {
            Class::Given(type_info) => type_info,
            Class::Library(name) => return Ok(self.ancestors_in_library(name)),
        };
        let (width, mut ancestors) = (self.state.pointer_width(), Vec::new());
        while ancestors.len() < MOST_BASES {
            ancestors.push(type_info.bits);
            let Some(object) = self.state.memory.object(&type_info) else { break };
            let words = object.size() / u64::from(width / 8);
            match object.kind {
                Kind::Variable { .. } if words == 2 => return Ok(ancestors),
                Kind::Variable { .. } if words == 3 => {
                    type_info = self.state.read_word(type_info.plus((width / 4).into()), width)?
                }
                Kind::Opaque(symbol, _) => {
                    let name = self.state.module.item(symbol).map(|it| plain_name(it.name()));
                    let Some(name) = name.filter(|it| is_known_type(it)) else { break };
                    return Ok(
                        [ancestors, self.ancestors_in_library(&name["_ZTI".len()..])].concat()
                    );
                }
                _ => break,
            }
        }
        Err(unsupported("an exception that is a pointer, has several bases or is the library's"))
    }

    /// Of those that have an address, as each that a handler names has.
    fn ancestors_in_library(&self, class: &str) -> Vec<u64> {
        let address = |class: &str| {
            let symbol = Symbol::unquoted(Space::Global, format!("_ZTI{class}").as_bytes());
            self.state.addresses.get(&(symbol, None)).map(|it| it.bits)
        };
        std::iter::successors(Some(class), |it| base_of(it)).filter_map(address).collect()
    }
}

fn base_of(class: &str) -> Option<&'static str> {
    STANDARD_CLASSES.iter().find(|it| it.0 == class).map(|it| it.1)
}

/// The library's `type_info` for a built-in type or a class of `<stdexcept>`.
pub(super) fn is_known_type(name: &str) -> bool {
    name.strip_prefix("_ZTI")
        .is_some_and(|ty| ty.len() == 1 || ty == "St9exception" || base_of(ty).is_some())
}
