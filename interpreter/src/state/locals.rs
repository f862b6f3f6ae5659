//! Locals that are kept in registers, which behave as their memory would.

use super::State;
use crate::code::{Local, Slot};
use crate::compute::Context;
use crate::halt::{NOWHERE, Step, ensure, undefined};
use crate::lane::{Cause, Cell, Flaw, JUNK, Lane, Mark};
use crate::word::Word;

const UNWRITTEN: Mark = Mark::new(Flaw::Uninitialised, NOWHERE);
/// Outside its lifetime. No value has this mark, since only a pointer has a view.
pub(super) const DORMANT: Mark =
    Mark { view: 1, ..Mark::new(Flaw::Poison(Cause::Lifetime), NOWHERE) };

#[inline]
pub(super) fn started(width: u32, context: &Context) -> Cell {
    match context.settles_undef() {
        true => Cell::known(JUNK & u64::mask(width)),
        false => Lane::marked(0, u64::mask(width), UNWRITTEN),
    }
}

#[inline]
pub(super) fn ended() -> Cell {
    Lane::marked(0, 0, DORMANT)
}

impl State<'_> {
    pub(super) fn local(&mut self, local: Local, to: Slot) -> Step {
        let State { registers, context, .. } = self;
        registers[to] = match local {
            Local::Start(width) => started(width, context),
            Local::End => ended(),
            Local::Load(from) => match registers[from] {
                Lane { mark: DORMANT, .. } => Lane::poison(Cause::Lifetime, context.site),
                cell @ Lane { mark: UNWRITTEN, .. } => {
                    Lane { mark: Mark { origin: context.site, ..UNWRITTEN }, ..cell }
                }
                cell => cell,
            },
            Local::Store(value) => {
                ensure(registers[to].mark != DORMANT, || {
                    undefined("a write uses a local outside its lifetime")
                })?;
                registers[value]
            }
        };
        Ok(())
    }
}
