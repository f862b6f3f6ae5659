//! The classes of `<stdexcept>`. Each object is a vtable pointer and its message.

use crate::halt::{Step, ensure, unsupported};
use crate::lane::Cell;
use crate::machine::Machine;
use crate::machine::exception::{Class, STANDARD_CLASSES};
use crate::machine::library::{ANY, Entry};
use crate::memory::{Allocator, Kind};
use crate::state::State;

const STRING: &str = "RKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE";
const DESTRUCTOR: Entry = ("v:p", |_, _| Ok(Cell::ZERO));
const WHAT: Entry = ("p:p", |m, a| {
    let message = m.member(a[0], 1)?;
    Some(message)
        .filter(|it| *it != Cell::ZERO)
        .ok_or_else(|| unsupported("a message that libstdc++ formats"))
});
/// The second destructor also deletes.
const METHODS: [Entry; 3] =
    [DESTRUCTOR, ("v:p", |m, a| m.release(Allocator::New, a[0], None)), WHAT];

/// The classes differ in nothing that a virtual call shows, so one serves all.
#[derive(Default)]
pub(in crate::machine) struct Vtable {
    address: Option<Cell>,
    methods: Vec<Cell>,
}

impl Vtable {
    pub fn method_at(&self, pointer: Cell) -> Option<Entry> {
        let at = self.methods.iter().position(|it| it.bits == pointer.bits && pointer.is_pointer());
        METHODS.get(at?).copied()
    }
}

pub(super) fn find(name: &str) -> Option<Entry> {
    Some(match name {
        "_ZSt24__throw_out_of_range_fmtPKcz" => {
            (ANY, |m, _| m.throw_error("St12out_of_range", None))
        }
        "_ZSt20__throw_out_of_rangePKc" => {
            ("v:p", |m, a| m.throw_error("St12out_of_range", Some(a[0])))
        }
        "_ZSt20__throw_length_errorPKc" => {
            ("v:p", |m, a| m.throw_error("St12length_error", Some(a[0])))
        }
        "_ZSt19__throw_logic_errorPKc" => {
            ("v:p", |m, a| m.throw_error("St11logic_error", Some(a[0])))
        }
        "_ZSt24__throw_invalid_argumentPKc" => {
            ("v:p", |m, a| m.throw_error("St16invalid_argument", Some(a[0])))
        }
        _ => {
            let member = name.strip_prefix("_ZN")?.trim_start_matches('K');
            match STANDARD_CLASSES.iter().find_map(|it| member.strip_prefix(it.0))? {
                "4whatEv" => WHAT,
                "D1Ev" | "D2Ev" => DESTRUCTOR,
                other => constructor(other.strip_prefix("C1E").or(other.strip_prefix("C2E"))?)?,
            }
        }
    })
}

fn constructor(parameter: &str) -> Option<Entry> {
    Some(match parameter {
        "PKc" => ("v:pp", |m, a| m.message(a[1]).and_then(|it| m.construct_error(a[0], it))),
        STRING => ("v:pp", |m, a| {
            let text = m.member(a[1], 0)?;
            m.message(text).and_then(|it| m.construct_error(a[0], it))
        }),
        "RKS_" | "OS_" => {
            ("v:pp", |m, a| m.member(a[1], 1).and_then(|it| m.construct_error(a[0], it)))
        }
        _ => return None,
    })
}

impl Machine<'_> {
    /// A copy of a string, which lasts for the whole run.
    fn message(&mut self, text: Cell) -> Step<Cell> {
        let text = [self.string(text, u64::MAX)?, vec![0]].concat();
        let state = &mut self.state;
        let copy =
            state.memory.allocate(Kind::Library, text.len() as u64, 1, &mut state.context)?;
        state.memory.fresh(copy).write_bytes(0, &text);
        Ok(copy)
    }

    fn construct_error(&mut self, object: Cell, message: Cell) -> Step<Cell> {
        let vtable = self.vtable_of_errors()?;
        self.set_field(object, 0, vtable)?;
        self.set_field(object, 1, message).map(|()| Cell::ZERO)
    }

    fn vtable_of_errors(&mut self) -> Step<Cell> {
        if let Some(address) = self.library.errors.address {
            return Ok(address);
        }
        ensure(self.state.pointer_width() == 64, || unsupported("libstdc++ for this target"))?;
        let State { memory, shapes, context, .. } = &mut self.state;
        let address = memory.allocate(Kind::Library, 8 * METHODS.len() as u64, 8, context)?;
        let methods = METHODS.iter().map(|_| memory.allocate(Kind::Library, 1, 1, context));
        let methods = methods.collect::<Step<Vec<_>>>()?;
        for (index, method) in methods.iter().enumerate() {
            memory.fresh(address).write(index * 8, 64, *method, &shapes.layout, context)?;
        }
        self.library.errors = Vtable { address: Some(address), methods };
        Ok(address)
    }

    fn throw_error(&mut self, class: &'static str, text: Option<Cell>) -> Step<Cell> {
        ensure(self.may_catch(), || self.library_throws())?;
        let message = text.map_or(Ok(Cell::ZERO), |it| self.message(it))?;
        let object = self.allocate(Allocator::Exception, 16, 16)?;
        self.construct_error(object, message)?;
        self.throw(object, Class::Library(class), Cell::ZERO)
    }
}
