//! Runs the operations that hold a program to its promises about memory.

use super::State;
use crate::code::Slot;
use crate::halt::{Step, ensure, undefined};
use crate::lane::Cell;
use crate::memory::Kind;
use crate::track::Track;

impl State<'_> {
    pub(super) fn track(&mut self, track: &Track, to: Slot) -> Step {
        let State { registers, context, memory, .. } = self;
        let value = registers[to];
        let first_region = value.bits as usize;
        match *track {
            Track::OpenRegions(count) => {
                registers[to] = Cell::known(memory.regions.height() as u64);
                memory.regions.open(count, context)?;
            }
            Track::Restart(ref regions) => {
                regions.iter().for_each(|it| memory.regions.restart(first_region + it, context))
            }
            Track::NextIteration(region) => memory.regions.next_iteration(first_region + region),
            Track::Join(ref memberships) => {
                memory.regions.join(first_region, memberships.clone(), memory.births)
            }
            Track::Leave => memory.regions.leave(first_region),
            Track::CountBirths => registers[to] = Cell::known(memory.births),
            Track::NoaliasResult(births) => {
                let last_birth = registers[births].bits;
                memory.mark_result(&mut registers[to], last_birth, context)?;
            }
            Track::StartInvariant(size, promise) => {
                memory.start_invariant(&value, size, promise, context)?
            }
            Track::EndInvariant(size) => memory.end_invariant(&value, size, context)?,
            Track::InGroup(seen) => memory.check_group(&value, &registers[seen], context)?,
            Track::Launder => memory.launder(&mut registers[to], false, context),
            Track::Strip => memory.launder(&mut registers[to], true, context),
            Track::SeparateFrom(other) => {
                let slot = memory.slot(&value);
                ensure(slot.is_none() || slot != memory.slot(&registers[other]), || {
                    undefined("two pointers with `separate_storage` point into one object")
                })?;
            }
            Track::UseAddress(other) => {
                let other = other.map(|slot| &registers[slot]);
                for (pointer, other) in [(Some(&value), other), (other, Some(&value))] {
                    if let Some(pointer) = pointer.filter(|it| it.mark.view != 0) {
                        memory.guards.use_address(pointer, other, context)?;
                    }
                }
            }
            Track::Claim(size) => {
                let Some(slot) = memory.slot(&value) else { return Ok(()) };
                memory.guards.claim(&memory.objects[slot], &value, size, context)?;
            }
            Track::Writable => {
                let Some(object) = memory.object(&value) else { return Ok(()) };
                ensure(object.is_writable() || matches!(object.kind, Kind::Opaque(..)), || {
                    undefined("a `writable` parameter points to a constant")
                })?;
            }
            Track::TagFields { is_done, source, size, ref fields } => {
                let (source, length) = (source.map(|it| registers[it]), registers[size].bits);
                self.tag_fields(is_done, value, source, length, fields)?;
            }
        }
        Ok(())
    }
}
