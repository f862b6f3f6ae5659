//! `getelementptr`.

use super::State;
use crate::code::Address;
use crate::halt::Step;
use crate::lane::{Cause, Cell, Flaw, Lane};
use crate::memory::Kind;
use crate::trace::Want;
use crate::word::{Word, signed};

impl State<'_> {
    #[inline]
    pub(super) fn address(&mut self, address: &Address) -> Step<Cell> {
        let (base, flags, width) = (self.registers[address.base], &address.flags, address.width);
        let (mask, site) = (u64::mask(width), self.context.site);
        let fits = |offset: i128| offset == signed(offset as u64 & mask, width).into();
        let object = self.memory.object(&base).filter(|it| !matches!(it.kind, Kind::Opaque(..)));
        let is_inside = |at: u64| match object {
            Some(object) => object.holds(at, 0),
            // The bounds of a dead object are forgotten, and a bare address may be in any object.
            None => base != Cell::ZERO,
        };
        let (mut at, mut total, mut broken) = (base.bits, 0i128, None);
        let mut stray = None;
        for (input, scale) in &address.indices {
            let index = &self.registers[input.slot];
            if index.mark.flaw.is_undefined() {
                let cause = if let Flaw::Poison(cause) = index.mark.flaw {
                    cause
                } else {
                    Cause::Uninitialised
                };
                return Ok(Lane::poison(cause, index.mark.origin));
            }
            let index = signed(self.context.observe(index, "an index")?, input.scalar.width);
            let offset = i128::from(index) * i128::from(*scale);
            if offset == 0 {
                continue;
            }
            total = total.wrapping_add(offset);
            let exact = i128::from(at) + offset;
            let next = exact as u64 & mask;
            if flags.inbounds && !(is_inside(at) && is_inside(next)) {
                stray = stray.or(Some(next));
                broken = Some(Cause::OutOfBounds);
            } else if flags.nsw && !(fits(offset) && fits(total) && exact == next.into())
                || flags.nuw && (offset < 0 || exact != next.into())
            {
                broken = broken.or(Some(Cause::AddressOverflow));
            }
            at = next;
        }
        if let Some(object) = object
            .filter(|it| it.watch.is_some() && flags.inbounds && (total != 0 || stray.is_some()))
        {
            let needed = [base.bits, at].into_iter().chain(stray);
            needed.for_each(|it| object.need(it, 0, 1, &mut self.context));
        }
        if broken.is_some() && base.is_known() && self.context.is_reference_alone() {
            self.context.trace.want(Want::Address(base.bits));
        }
        Ok(match (base.mark.flaw, broken) {
            (Flaw::None | Flaw::Pointer, None) => Lane { bits: at, ..base },
            (Flaw::None | Flaw::Pointer, Some(cause)) => Lane::poison(cause, site),
            _ if at == base.bits => base,
            _ if flags.nsw || flags.nuw => {
                self.context.decide_poison(base.mark.blurred(site))?;
                self.context.derived(at, mask, base.mark)
            }
            _ => self.context.derived(at, mask, base.mark),
        })
    }
}
