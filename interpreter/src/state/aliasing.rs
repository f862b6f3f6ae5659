//! Type-based aliasing: an access against the last store to its bytes, and the loads since.

use super::State;
use crate::halt::{Step, ensure, undefined};
use crate::lane::{Cause, Cell};
use crate::memory::Place;
use crate::table::Category;
use crate::track::Field;

impl State<'_> {
    /// Whether a load with this tag may see the last store.
    #[inline]
    pub(super) fn load_as(&mut self, place: Place, size: usize, tag: u16) -> Step<bool> {
        let seen = self.memory.objects[place.slot].tags(place.offset, size);
        if tag == 0 || !seen.is_empty() && seen.iter().all(|it| it[0] == tag || it[1] == tag) {
            return Ok(true);
        }
        self.load_as_another(place, size, tag)
    }

    #[inline(never)]
    fn load_as_another(&mut self, place: Place, size: usize, tag: u16) -> Step<bool> {
        let State { memory, context, tags, .. } = self;
        let object = &mut memory.objects[place.slot];
        let mut runs = object.tags(place.offset, size).chunk_by(|a, b| a == b);
        if !runs.all(|run| tags.may_alias(run[0][0], tag)) {
            return Ok(false);
        }
        if object.is_writable() && !context.any_choice {
            for run in object.tags_mut(place.offset, size, context)?.chunk_by_mut(|a, b| a == b) {
                let [store, loads] = run[0];
                run.fill([store, tags.union(loads, tag)]);
            }
        }
        Ok(true)
    }

    #[inline]
    pub(super) fn store_as(&mut self, place: Place, size: usize, tag: u16) -> Step {
        let object = &mut self.memory.objects[place.slot];
        if tag == 0 {
            object.clear_tags(place.offset, size);
            return Ok(());
        }
        let seen = object.tags_mut(place.offset, size, &mut self.context)?;
        if seen.iter().all(|it| *it == [tag, 0]) {
            return Ok(());
        }
        self.check_store(place, size, tag)?;
        self.memory.objects[place.slot]
            .tags_mut(place.offset, size, &mut self.context)?
            .fill([tag, 0]);
        Ok(())
    }

    #[inline(never)]
    fn check_store(&mut self, place: Place, size: usize, tag: u16) -> Step {
        let State { memory, context, tags, .. } = self;
        let object = &memory.objects[place.slot];
        let mut runs = object.tags(place.offset, size).chunk_by(|a, b| a == b);
        if context.any_choice || runs.all(|run| run[0].iter().all(|it| tags.may_alias(*it, tag))) {
            return Ok(());
        }
        ensure(!object.declared.has_fixed_type, || {
            undefined("a write breaks strict aliasing (`!tbaa`)")
        })?;
        // C and C++ let a store change the type of other memory, though LLVM may reorder it.
        context.leave_undecided(Category::Metadata, "tbaa");
        context.leave_undecided(Category::Metadata, "tbaa.struct");
        Ok(())
    }

    /// A copy loads and stores each field with its tag. It clears the tags that it overwrites, so
    /// those are checked before it is done.
    pub(super) fn tag_fields(
        &mut self,
        is_done: bool,
        destination: Cell,
        source: Option<Cell>,
        length: u64,
        fields: &[Field],
    ) -> Step {
        for field in fields {
            let size = field.size.min(length.saturating_sub(field.offset));
            let place = |state: &Self, pointer: Cell| {
                let (pointer, slot) = (pointer.plus(field.offset), state.memory.slot(&pointer)?);
                let object = &state.memory.objects[slot];
                let offset = pointer.bits.wrapping_sub(object.address) as usize;
                (size > 0 && object.holds(pointer.bits, size)).then_some(Place { slot, offset })
            };
            let Some(to) = place(self, destination) else { continue };
            self.context.spend(1 + size / 16)?;
            let (from, size) = (source.and_then(|it| place(self, it)), size as usize);
            if !is_done {
                self.check_store(to, size, field.tag)?;
                continue;
            }
            if !from.map_or(Ok(true), |from| self.load_as(from, size, field.tag))? {
                let poison = Cell::poison(Cause::Aliasing, self.context.site);
                self.memory.objects[to.slot].fill(to.offset, size, poison, &mut self.context)?;
            }
            self.store_as(to, size, field.tag)?;
        }
        Ok(())
    }
}
