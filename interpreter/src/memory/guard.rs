//! The promises about memory that hold for as long as a call lasts.
//!
//! A parameter that is `noalias`, `readonly` or `nocapture` gets a guard, and its pointer gets a
//! new view. Pointers derived from it keep that view, which is how "based on" is decided.

use rustc_hash::FxHashMap;

use super::contents::{Dead, Writes};
use super::object::{Kind, Object};
use super::rights::{Captures, Effects, Permission, Rights};
use super::{Place, chunks};
use crate::compute::Context;
use crate::halt::{Step, ensure, undefined};
use crate::lane::Cell;
use crate::table::Category;

/// A pointer whose view is older than this many is no longer checked.
const REMEMBERED_VIEWS: usize = 1 << 16;
const GUARD_BYTES: u64 = 256;
const CHUNK_BYTES: u64 = 96;
const ESCAPED: &str = "a use of a pointer that escaped a `nocapture` parameter, or its `captures`";

#[derive(Default)]
pub(crate) struct Guards {
    /// In order of their views.
    active: Vec<Guard>,
    effects: Vec<EffectsGuard>,
    /// The latest views, in a ring.
    views: Vec<View>,
    last_view: u32,
    has_forgotten: bool,
}

/// The guards of a work-item that waits at a barrier.
pub(crate) struct Suspended(Vec<Guard>, Vec<EffectsGuard>);

struct Guard {
    view: u32,
    slot: usize,
    birth: u64,
    rights: Rights,
    /// The guard that the pointer was based on before, and the next older one on the object.
    parent: Option<usize>,
    older: Option<usize>,
    /// For each 64 bytes, those accessed by other pointers, by this one, and written by either.
    touched: FxHashMap<u64, [u64; 3]>,
    writes: Option<Writes>,
}

#[derive(Clone, Copy)]
struct View {
    view: u32,
    parent: u32,
    captures: Captures,
}

struct EffectsGuard {
    effects: Effects,
    /// What this call and all around it allow for any object, and for the library's own state.
    anywhere: Permission,
    inaccessible: Permission,
    last_birth: u64,
    arguments: Vec<usize>,
}

enum Basis {
    Guard(Option<usize>),
    Captured,
    Forgotten,
}

impl Guards {
    pub fn height(&self) -> (usize, usize) {
        (self.active.len(), self.effects.len())
    }

    pub(super) fn restart(&mut self, objects: &mut [Object]) {
        self.active.drain(..).for_each(|it| objects[it.slot].guard = None);
        self.effects.clear();
        self.views.clear();
        self.last_view = 0;
    }

    pub fn suspend(&mut self, objects: &mut [Object]) -> Suspended {
        self.active.iter().for_each(|it| objects[it.slot].guard = None);
        Suspended(std::mem::take(&mut self.active), std::mem::take(&mut self.effects))
    }

    pub fn resume(&mut self, Suspended(active, effects): Suspended, objects: &mut [Object]) {
        for (index, guard) in active.iter().enumerate() {
            // A slot that was freed may be another work-item's now.
            if objects[guard.slot].birth == guard.birth {
                objects[guard.slot].guard = Some(index);
            }
        }
        (self.active, self.effects) = (active, effects);
    }

    /// LLVM may store to so many bytes behind a `writable` parameter that was just guarded.
    pub fn claim(
        &mut self,
        object: &Object,
        pointer: &Cell,
        size: u64,
        context: &mut Context,
    ) -> Step {
        match self
            .active
            .last_mut()
            .filter(|it| it.view == pointer.mark.view && object.holds(pointer.bits, size))
        {
            Some(guard) => guard.touch(pointer.bits - object.address, size, true, true, context),
            None => Ok(()),
        }
    }

    /// The objects behind the `noalias` parameters of the calls in progress.
    pub fn exclusive(&self) -> impl Iterator<Item = usize> {
        self.active.iter().filter(|it| it.rights.noalias).map(|it| it.slot)
    }

    /// Whether no promise would be broken by a read of any byte of the object through this view.
    pub(super) fn allow_outside_read(&self, object: &Object, slot: usize, mut view: u32) -> bool {
        let allows = |guard: &EffectsGuard| {
            let Effects { arguments, other, .. } = guard.effects;
            object.birth > guard.last_birth
                || other.read && (arguments.read || !guard.arguments.contains(&slot))
        };
        let mut basis = None;
        while view != 0 && basis.is_none() {
            basis = self.active.binary_search_by_key(&view, |guard| guard.view).ok();
            let ended = self.views[(view - 1) as usize % REMEMBERED_VIEWS];
            if basis.is_none() && (ended.view != view || !ended.captures.provenance.read) {
                return false;
            }
            view = ended.parent;
        }
        let mut next = object.guard;
        while let Some(guard) = next.map(|index| &self.active[index]) {
            let is_shared = || guard.touched.values().any(|it| it[0] != 0);
            let Rights { permission, noalias, .. } = guard.rights;
            if basis != next && noalias
                || basis == next && (!permission.read || noalias && is_shared())
            {
                return false;
            }
            (basis, next) = (if basis == next { guard.parent } else { basis }, guard.older);
        }
        self.effects.iter().all(allows)
    }

    pub fn has_effects(&self) -> bool {
        !self.effects.is_empty()
    }

    #[inline(always)]
    pub fn release(
        &mut self,
        (active, effects): (usize, usize),
        unwinds: bool,
        objects: &mut [Object],
        context: &mut Context,
    ) -> Step {
        match (active, effects) == self.height() {
            true => Ok(()),
            false => self.release_some((active, effects), unwinds, objects, context),
        }
    }

    #[inline(never)]
    fn release_some(
        &mut self,
        (active, effects): (usize, usize),
        unwinds: bool,
        objects: &mut [Object],
        context: &mut Context,
    ) -> Step {
        self.effects.truncate(effects);
        while self.active.len() > active
            && let Some(guard) = self.active.pop()
        {
            context.release(GUARD_BYTES + CHUNK_BYTES * guard.touched.len() as u64);
            // The object may have been freed, and its slot used again.
            if objects[guard.slot].guard == Some(self.active.len()) {
                objects[guard.slot].guard = guard.older;
                if let Some(writes) = guard.writes {
                    writes.finish(&mut objects[guard.slot], guard.rights.dead, unwinds, context)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn add(
        &mut self,
        object: &mut Object,
        slot: usize,
        pointer: &mut Cell,
        rights: Rights,
        initializes: &[(i64, i64)],
        context: &mut Context,
    ) -> Step {
        let (Basis::Guard(parent), Some(view)) = (
            self.basis(pointer.mark.view, |it| it.provenance.read, context)?,
            self.last_view.checked_add(1),
        ) else {
            return Ok(());
        };
        context.reserve(GUARD_BYTES)?;
        let parent_view = parent.map_or(0, |parent| self.active[parent].view);
        let entry = View { view, parent: parent_view, captures: rights.captures };
        match self.views.get_mut(self.last_view as usize % REMEMBERED_VIEWS) {
            Some(oldest) => *oldest = entry,
            None => self.views.push(entry),
        }
        (self.last_view, pointer.mark.view) = (view, view);
        let older = object.guard.replace(self.active.len());
        let has_writes = rights.dead != Dead::Never || !initializes.is_empty();
        self.active.push(Guard {
            writes: has_writes.then(|| Writes::new(object, pointer, initializes)),
            view,
            slot,
            birth: object.birth,
            rights,
            parent,
            older,
            touched: FxHashMap::default(),
        });
        Ok(())
    }

    pub(super) fn add_effects(&mut self, effects: Effects, last_birth: u64, arguments: Vec<usize>) {
        let outer = self.effects.last();
        let anywhere =
            effects.arguments & effects.other & outer.map_or(Permission::ALL, |it| it.anywhere);
        let inaccessible =
            effects.inaccessible & outer.map_or(Permission::ALL, |it| it.inaccessible);
        self.effects.push(EffectsGuard { effects, anywhere, inaccessible, last_birth, arguments });
    }

    /// Checks a change to the library's own state, such as output.
    pub fn check_side_effect(&self) -> Step {
        let allowed = self.effects.last().is_none_or(|it| it.inaccessible.write);
        ensure(allowed, || undefined("a side effect that the attributes of a function rule out"))
    }

    /// The address of `pointer` is compared with that of `other`, or becomes an integer.
    pub fn use_address(
        &mut self,
        pointer: &Cell,
        other: Option<&Cell>,
        context: &mut Context,
    ) -> Step {
        if other.is_some_and(|it| it.is_known() || it.mark.view == pointer.mark.view) {
            return Ok(());
        }
        let mut next = match self.basis(pointer.mark.view, |it| it.address, context)? {
            Basis::Captured => return Err(undefined(ESCAPED)),
            Basis::Guard(guard) => guard,
            Basis::Forgotten => None,
        };
        // Within the call, it is a capture only if the caller can learn something from it.
        while let Some(guard) = next.map(|index| &self.active[index]) {
            if !guard.rights.captures.address {
                context.leave_undecided(Category::ParameterAttribute, "captures");
                context.leave_undecided(Category::ParameterAttribute, "nocapture");
            }
            context.spend(1)?;
            next = guard.parent;
        }
        Ok(())
    }

    pub fn note_undecided(&self, context: &mut Context) {
        let names = "captures dead_on_return dead_on_unwind initializes noalias \
                     nocapture readnone readonly writeonly";
        for name in names.split(' ').filter(|_| self.has_forgotten) {
            context.leave_undecided(Category::ParameterAttribute, name);
        }
    }

    /// `outlives` says whether the use at hand is allowed after a call with these captures.
    fn basis(
        &mut self,
        mut view: u32,
        outlives: impl Fn(Captures) -> bool,
        context: &mut Context,
    ) -> Step<Basis> {
        while view != 0 {
            if let Ok(index) = self.active.binary_search_by_key(&view, |guard| guard.view) {
                return Ok(Basis::Guard(Some(index)));
            }
            match self.views[(view - 1) as usize % REMEMBERED_VIEWS] {
                ended if ended.view != view => {
                    self.has_forgotten = true;
                    return Ok(Basis::Forgotten);
                }
                ended if !outlives(ended.captures) => return Ok(Basis::Captured),
                ended => view = ended.parent,
            }
            context.spend(1)?;
        }
        Ok(Basis::Guard(None))
    }

    pub(super) fn check(
        &mut self,
        object: &mut Object,
        pointer: &Cell,
        place: Place,
        size: u64,
        write: bool,
        context: &mut Context,
    ) -> Step {
        if matches!(object.kind, Kind::Variable { constant: true, .. } | Kind::Library) {
            return Ok(());
        }
        let mut visited = 0;
        let concerned =
            |it: &&EffectsGuard| object.birth <= it.last_birth && !it.anywhere.allows(write);
        for guard in self.effects.iter().rev().take_while(concerned) {
            let is_argument = guard.arguments.contains(&place.slot);
            let permission =
                if is_argument { guard.effects.arguments } else { guard.effects.other };
            // A global may be an argument too, and still be reached by its name.
            let by_name =
                matches!(object.kind, Kind::Variable { .. }) && guard.effects.other.allows(write);
            if !by_name {
                permission.require(write, "a function")?;
            }
            visited += 1;
        }
        let mut basis =
            match self.basis(pointer.mark.view, |it| it.provenance.allows(write), context)? {
                Basis::Captured => return Err(undefined(ESCAPED)),
                Basis::Guard(basis) if pointer.is_pointer() => basis,
                _ => return Ok(()),
            };
        let mut next = object.guard;
        while let Some(index) = next {
            let (guard, is_based) = (&mut self.active[index], basis == next);
            if is_based {
                guard.rights.permission.require(write, "a parameter")?;
                basis = guard.parent;
                if let Some(writes) = &mut guard.writes {
                    writes.access(
                        object,
                        place.offset..place.offset + size as usize,
                        write,
                        context,
                    )?;
                }
            }
            if guard.rights.noalias {
                guard.touch(place.offset as u64, size, is_based, write, context)?;
            }
            (next, visited) = (guard.older, visited + 1 + size / 64);
        }
        context.spend(visited / 4)
    }
}

impl Guard {
    fn touch(
        &mut self,
        offset: u64,
        size: u64,
        is_based: bool,
        write: bool,
        context: &mut Context,
    ) -> Step {
        for (chunk, bytes) in chunks(offset, size) {
            if !self.touched.contains_key(&chunk) {
                context.reserve(CHUNK_BYTES)?;
            }
            let touched = self.touched.entry(chunk).or_default();
            touched[usize::from(is_based)] |= bytes;
            touched[2] |= if write { bytes } else { 0 };
            ensure(touched[0] & touched[1] & touched[2] == 0, || {
                undefined(
                    "memory that changes is reached both by a `noalias` parameter and otherwise",
                )
            })?;
        }
        Ok(())
    }
}
