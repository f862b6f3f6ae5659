//! Loads and stores that no promise concerns, and that break no rule. Any other is left undone.

use super::{Kind, Memory};
use crate::compute::Context;
use crate::lane::Cell;
use crate::layout::Layout;

impl Memory {
    /// The slot and the offset.
    #[inline(always)]
    fn plain_place(
        &self,
        pointer: &Cell,
        size: usize,
        alignment: u32,
        write: bool,
    ) -> Option<(usize, usize)> {
        let slot = self.slot(pointer)?;
        let (object, alignment) = (&self.objects[slot], u64::from(alignment));
        let is_allowed = match object.kind {
            Kind::Stack | Kind::Heap(_) => !(object.hidden | object.dormant),
            Kind::Variable { constant, .. } => !(constant && write),
            _ => false,
        };
        let is_free = object.guard.is_none()
            & object.history.is_none()
            & object.watch.is_none()
            & (pointer.mark.view == 0)
            & !self.guards.has_effects()
            & !self.regions.is_joined();
        let is_aligned = pointer.bits & (alignment - 1) == 0 && object.alignment >= alignment;
        (is_allowed && is_free && is_aligned && object.holds(pointer.bits, size as u64))
            .then(|| (slot, (pointer.bits - object.address) as usize))
    }

    #[inline(always)]
    pub fn load_plainly<const SIZE: usize>(
        &self,
        pointer: &Cell,
        alignment: u32,
        tag: u16,
        layout: &Layout,
    ) -> Option<Cell> {
        let (slot, offset) = self.plain_place(pointer, SIZE, alignment, false)?;
        let object = &self.objects[slot];
        let is_seen = |tags: &[[u16; 2]; SIZE]| {
            tags.iter().fold(true, |all, it| all & ((it[0] == tag) | (it[1] == tag)))
        };
        // Memory that cannot change keeps no tags.
        let may_alias =
            tag == 0 || object.tags(offset, SIZE).try_into().map_or(!object.is_writable(), is_seen);
        (may_alias && object.feeds.is_empty()).then_some(())?;
        object.read_whole(offset, SIZE as u32 * 8, layout).ok()
    }

    #[inline(always)]
    pub fn store_plainly<const SIZE: usize>(
        &mut self,
        pointer: &Cell,
        alignment: u32,
        tag: u16,
        value: &Cell,
        layout: &Layout,
        context: &mut Context,
    ) -> Option<()> {
        let (slot, offset) = self.plain_place(pointer, SIZE, alignment, true)?;
        let object = &mut self.objects[slot];
        if tag == 0 {
            object.clear_tags(offset, SIZE);
        } else {
            let tags: &mut [[u16; 2]; SIZE] =
                object.tags_mut(offset, SIZE, context).ok()?.try_into().ok()?;
            tags.as_flattened()
                .iter()
                .fold(true, |all, it| all & ((*it == tag) | (*it == 0)))
                .then_some(())?;
            *tags = [[tag, 0]; SIZE];
        }
        object.write(offset, SIZE as u32 * 8, *value, layout, context).ok()
    }
}
