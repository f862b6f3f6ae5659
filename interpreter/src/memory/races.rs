//! Finds accesses of two work-items to one byte, with no barrier between them.
//!
//! Atomics that order other accesses are not followed, so such a kernel counts as racy too.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Place;
use crate::halt::{Step, ensure, undefined};

const SEVERAL: u32 = u32::MAX;

#[derive(Default)]
pub(crate) struct Races {
    pub group: u32,
    pub item: u32,
    /// Counts barriers.
    pub epoch: u32,
    pub is_atomic: bool,
    /// Objects behind a `noalias` parameter, which LLVM takes to stay the same across a barrier.
    pub exclusive: FxHashSet<usize>,
    /// The reads, the writes and the atomic accesses of each byte, by slot and offset.
    bytes: FxHashMap<(u32, u32), [Option<Accessors>; 3]>,
}

#[derive(Clone, Copy)]
struct Accessors {
    group: u32,
    /// Who accessed it at all, and who did in `epoch`.
    item: u32,
    latest: u32,
    epoch: u32,
}

impl Races {
    pub fn forget(&mut self, slots: &[usize]) {
        self.bytes.retain(|(slot, _), _| !slots.contains(&(*slot as usize)));
    }

    pub(super) fn check(&mut self, place: Place, size: u64, write: bool) -> Step {
        let Races { group, item, epoch, .. } = *self;
        let own = if self.is_atomic { 2 } else { usize::from(write) };
        let is_exclusive = self.exclusive.contains(&place.slot);
        let is_unordered = |it: &Accessors| {
            it.group != group
                || it.epoch == epoch && it.latest != item
                || is_exclusive && it.item != item
        };
        let either = |old, new| if old == new { new } else { SEVERAL };
        for offset in place.offset as u32..(place.offset as u64 + size) as u32 {
            let seen = self.bytes.entry((place.slot as u32, offset)).or_default();
            let races =
                |kind: usize| (kind != own || own == 1) && seen[kind].iter().any(is_unordered);
            ensure(!(0..3).any(races), || undefined("two work-items race for the same memory"))?;
            let old = seen[own].unwrap_or(Accessors { group, item, latest: item, epoch });
            let latest = if old.epoch == epoch { either(old.latest, item) } else { item };
            let (group, item) = (either(old.group, group), either(old.item, item));
            seen[own] = Some(Accessors { group, item, latest, epoch });
        }
        Ok(())
    }
}
