//! The promises about one object that outlast a call: invariants, and `noalias` results.
//!
//! A pointer's lineage numbers the `noalias` result or the laundering that it comes from. Zero is
//! none, and pointers derived from it keep it.

use rustc_hash::FxHashMap;

use super::Memory;
use super::object::{Kind, Object};
use crate::compute::Context;
use crate::ending::Ending;
use crate::halt::{NOWHERE, Site, Step, ensure, stop, undefined};
use crate::lane::Cell;
use crate::table::Category;

/// Results are numbered below this lineage, and launderings above it.
const STRIPPED: u16 = 1 << 15;
const ENTRY_BYTES: u64 = 48;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Invariance {
    Load,
    Start,
}

#[derive(Debug, Default)]
pub(super) struct History {
    /// By offset.
    invariants: FxHashMap<usize, Invariant>,
    /// The value that `!invariant.group` has seen, by lineage and offset.
    groups: FxHashMap<(u16, usize), u64>,
    /// The last `noalias` result that points into the object.
    result: u16,
    /// In a pool, the newest result that reached each byte, and whether the byte was written.
    owners: Option<FxHashMap<usize, (u16, bool)>>,
    pub reserved: u64,
}

#[derive(Debug)]
struct Invariant {
    byte: u8,
    promise: Invariance,
    writer: Site,
}

/// The last lineage of each kind that was given out.
pub(super) struct Lineages {
    result: u16,
    laundered: u16,
}

impl Default for Lineages {
    fn default() -> Self {
        Lineages { result: 0, laundered: STRIPPED }
    }
}

impl History {
    /// Pays for the entries that have been added, or are about to be.
    fn reserve(&mut self, more: usize, context: &mut Context) -> Step {
        let owners = self.owners.as_ref().map_or(0, |it| it.len());
        let entries = 4 + self.invariants.len() + self.groups.len() + owners + more;
        let missing = (entries as u64 * ENTRY_BYTES).saturating_sub(self.reserved);
        context.reserve(missing)?;
        self.reserved += missing;
        context.spend(more as u64 / 4)
    }

    fn check_result(
        &mut self,
        lineage: u16,
        bytes: std::ops::Range<usize>,
        write: bool,
        context: &mut Context,
    ) -> Step {
        // The allocator itself may use the memory, between the lives of its results.
        if lineage != self.result {
            context.leave_undecided(Category::ResultAttribute, "noalias");
        }
        if self.owners.is_none() || !(1..STRIPPED).contains(&lineage) {
            return Ok(());
        }
        self.reserve(bytes.len(), context)?;
        let owners = self.owners.get_or_insert_default();
        for offset in bytes {
            let (owner, written) = owners.entry(offset).or_default();
            ensure(lineage >= *owner || !(write || *written), || {
                undefined("memory that changes is reached by two `noalias` results")
            })?;
            if lineage >= *owner {
                (*written, *owner) = (write || *written && lineage == *owner, lineage);
            }
        }
        Ok(())
    }
}

impl Object {
    /// A write may store what was there, so a broken invariant shows at the next read.
    pub(super) fn check_history(
        &mut self,
        lineage: u16,
        offset: usize,
        size: usize,
        write: bool,
        context: &mut Context,
    ) -> Step {
        let Some(history) = &mut self.history else { return Ok(()) };
        if history.result != 0 {
            history.check_result(lineage, offset..offset + size, write, context)?;
        }
        if history.invariants.is_empty() {
            return Ok(());
        }
        for at in offset..offset + size {
            let Some(invariant) = history.invariants.get_mut(&at) else { continue };
            if write {
                invariant.writer = context.site;
            } else if invariant.byte != self.bytes[at] {
                let what = match invariant.promise {
                    Invariance::Load => "a read sees a change to memory under `!invariant.load`",
                    Invariance::Start => {
                        "a read sees a change to memory after `llvm.invariant.start`"
                    }
                };
                return Err(stop(Ending::Undefined, what, invariant.writer));
            }
        }
        context.spend(size as u64 / 4)
    }

    pub fn forget_history(&mut self, context: &mut Context) {
        if let Some(history) = self.history.take() {
            context.release(history.reserved);
        }
    }
}

impl Memory {
    /// The object that a pointer is inside, unless nothing can change it, and the offset.
    fn changeable(&mut self, pointer: &Cell) -> Option<(&mut Object, usize)> {
        let slot = self.slot(pointer)?;
        let object = &mut self.objects[slot];
        let offset = pointer.bits.wrapping_sub(object.address) as usize;
        (object.is_writable() && object.holds(pointer.bits, 0)).then_some((object, offset))
    }

    pub fn start_invariant(
        &mut self,
        pointer: &Cell,
        size: u64,
        promise: Invariance,
        context: &mut Context,
    ) -> Step {
        let Some((object, offset)) = self.changeable(pointer) else { return Ok(()) };
        // `!invariant.load` also speaks of the time before the load.
        if matches!(promise, Invariance::Load) {
            context.leave_undecided(Category::Metadata, "invariant.load");
        }
        let size = size.min(object.size() - offset as u64) as usize;
        let history = object.history.get_or_insert_default();
        history.reserve(size, context)?;
        for (at, byte) in (offset..).zip(&object.bytes[offset..][..size]) {
            history.invariants.entry(at).or_insert(Invariant {
                byte: *byte,
                promise,
                writer: NOWHERE,
            });
        }
        Ok(())
    }

    pub fn end_invariant(&mut self, pointer: &Cell, size: u64, context: &mut Context) -> Step {
        let Some((object, offset)) = self.changeable(pointer) else { return Ok(()) };
        let size = size.min(object.size() - offset as u64) as usize;
        object.check_history(pointer.mark.lineage, offset, size, false, context)?;
        if let Some(history) = &mut object.history {
            (offset..offset + size).for_each(|at| _ = history.invariants.remove(&at));
        }
        context.spend(size as u64 / 4)
    }

    pub fn check_group(&mut self, pointer: &Cell, value: &Cell, context: &mut Context) -> Step {
        let Some((object, offset)) = self.changeable(pointer) else { return Ok(()) };
        let history = object.history.get_or_insert_default();
        if value.mark.flaw.is_undefined() {
            return Ok(());
        }
        history.reserve(1, context)?;
        let first = history.groups.entry((pointer.mark.lineage, offset)).or_insert(value.bits);
        ensure(*first == value.bits, || {
            undefined("accesses with `!invariant.group` through one pointer differ in their values")
        })
    }

    pub fn launder(&mut self, pointer: &mut Cell, strips: bool, context: &mut Context) {
        let next = self.lineages.laundered.checked_add(1);
        let Some((object, _)) = self.changeable(pointer) else { return };
        match next {
            _ if strips => pointer.mark.lineage = STRIPPED,
            Some(next) => (self.lineages.laundered, pointer.mark.lineage) = (next, next),
            // With no lineage left, the object starts afresh.
            None => {
                object.history.iter_mut().for_each(|history| history.groups.clear());
                context.leave_undecided(Category::Metadata, "invariant.group");
            }
        }
    }

    /// Makes `pointer` the `noalias` result of a call that began after `last_birth`.
    pub fn mark_result(
        &mut self,
        pointer: &mut Cell,
        last_birth: u64,
        context: &mut Context,
    ) -> Step {
        let lineage = self.lineages.result + 1;
        let Some((object, _)) = self.changeable(pointer) else { return Ok(()) };
        let is_new = matches!(object.kind, Kind::Heap(_)) && object.birth > last_birth;
        if !is_new || lineage == STRIPPED {
            context.leave_undecided(Category::ResultAttribute, "noalias");
        }
        if lineage == STRIPPED {
            return Ok(());
        }
        let history = object.history.get_or_insert_default();
        history.result = lineage;
        if !is_new {
            history.owners.get_or_insert_default();
        }
        history.reserve(0, context)?;
        (self.lineages.result, pointer.mark.lineage) = (lineage, lineage);
        Ok(())
    }
}
