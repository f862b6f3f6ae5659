//! Holds a value to what its attributes or metadata say.

use super::State;
use crate::code::{Check, Input, Promises, Slot};
use crate::compute::format;
use crate::halt::{Step, ensure, undefined};
use crate::lane::{Cause, Cell, Flaw, Lane};
use crate::memory::Kind;
use crate::shape::{Class, Scalar};
use crate::trace::Want;
use crate::word::{Wide, Word};

impl State<'_> {
    pub(super) fn check(&mut self, check: &Check, value: Slot) -> Step {
        let Check { promises, scalar, lanes } = check;
        let input = Input { slot: value, stride: scalar.cells(), scalar: *scalar };
        for index in 0..*lanes {
            let (slot, site) = (input.lane(index).slot, self.context.site);
            let first = self.registers[slot];
            let broken = match scalar.class {
                _ if first.is_poison() => None,
                _ if first.mark.flaw == Flaw::Uninitialised => Some(Cause::Uninitialised),
                Class::Pointer => self.check_pointer(promises, first)?,
                _ if scalar.width <= 64 => check_number(promises, *scalar, &first),
                _ => check_number::<Wide>(
                    promises,
                    *scalar,
                    &self.registers.lane(&input, index, site),
                ),
            };
            let is_plain_pointer = scalar.class == Class::Pointer && first.is_pointer();
            if !is_plain_pointer && !format::has_known_class(*scalar, &first) {
                self.context.decide_poison(first.mark.blurred(site))?;
            }
            if let Some(cause) = broken {
                match promises.ranges.first() {
                    _ if !self.context.is_alone => {}
                    Some(range) => self.context.trace.want(Want::InRange(first.bits, *range)),
                    None if cause == Cause::Null => self.context.trace.want(Want::Address(0)),
                    None => {}
                }
                let origin = if cause == Cause::Uninitialised { first.mark.origin } else { site };
                self.registers.put(slot, scalar.limbs().map(|_| Lane::poison(cause, origin)));
            }
        }
        Ok(())
    }

    fn check_pointer(&mut self, promises: &Promises, pointer: Cell) -> Step<Option<Cause>> {
        let is_null = pointer == Cell::ZERO;
        if self.context.is_alone
            && (promises.dereferenceable.is_some() || promises.alignment.is_some())
        {
            let size = promises.dereferenceable.map_or(0, |it| it.0);
            self.memory.need(&pointer, size, promises.alignment.unwrap_or(1), &mut self.context);
        }
        if let Some((size, or_null)) = promises.dereferenceable
            && !(or_null && is_null)
        {
            let slot = self.memory.find(pointer, "a `dereferenceable` value", &mut self.context)?;
            let object = &self.memory.objects[slot];
            ensure(
                object.holds(pointer.bits, size) || matches!(object.kind, Kind::Opaque(..)),
                || undefined(format!("a pointer is not `dereferenceable` for {size} bytes")),
            )?;
        }
        let is_exempt = || self.memory.object(&pointer).is_some_and(|it| it.allows_misalignment);
        let is_misaligned = promises.alignment.filter(|_| !is_exempt()).is_some_and(|alignment| {
            let object = self.memory.object(&pointer).filter(|_| !self.context.any_choice);
            pointer.bits & (alignment - 1) != 0 || object.is_some_and(|it| it.alignment < alignment)
        });
        Ok((promises.nonnull && is_null)
            .then_some(Cause::Null)
            .or(is_misaligned.then_some(Cause::Misaligned)))
    }
}

fn check_number<W: Word>(promises: &Promises, scalar: Scalar, lane: &Lane<W>) -> Option<Cause> {
    let bits = lane.bits.low();
    let holds = |(from, to): &(u128, u128)| bits.wrapping_sub(*from) < to.wrapping_sub(*from);
    match scalar.class {
        Class::Float(kind) if format::has_known_class(scalar, lane) => {
            (format::class(kind, bits) & promises.ruled_out_classes != 0)
                .then_some(Cause::FloatClass)
        }
        Class::Integer if lane.is_known() && !promises.ranges.is_empty() => {
            (!promises.ranges.iter().any(holds)).then_some(Cause::Range)
        }
        _ => None,
    }
}
