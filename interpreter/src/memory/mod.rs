//! The objects of a run, and whether a pointer may reach into one.
//!
//! A pointer names its object by a slot and that slot's generation. Slots are used again, but
//! addresses are not, so a dangling pointer is out of bounds even after generations wrap.

mod contents;
mod declared;
mod guard;
mod history;
mod object;
mod plain;
mod races;
mod regions;
mod rights;
mod tbaa;
mod watch;

pub(crate) use contents::Dead;
pub(crate) use declared::Declared;
pub(crate) use guard::{Guards, Suspended};
pub(crate) use history::Invariance;
pub(crate) use object::{Allocator, Contents, Kind, Object};
pub(crate) use races::Races;
pub(crate) use regions::{Membership, Regions, Role};
pub(crate) use rights::{Captures, Effects, Permission, Rights};
pub(crate) use tbaa::Tags;
pub(crate) use watch::Watch;

use crate::compute::Context;
use crate::ending::Limit;
use crate::halt::{Halt, Step, ensure, over, undefined, unsupported};
use crate::lane::{Cell, Flaw, Lane, Mark};
use crate::trace::Want;
use crate::word::Word;

const FIRST_ADDRESS: u64 = 0x1_0000;
const GAP: u64 = 16;
const SLOT_BITS: u32 = 24;
/// A slot, with the buffers that it keeps.
const SLOT_BYTES: u64 = 1024;
/// Keeps some bit of each byte of a pointer unknown, which is how memory knows it for one.
const MOST_KNOWN_ALIGNMENT: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// A `load`, which may be speculated, so a dormant local gives poison.
    Load,
    Read,
    Write,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub slot: usize,
    pub offset: usize,
}

pub(crate) struct Memory {
    pub objects: Vec<Object>,
    pub guards: Guards,
    pub regions: Regions,
    lineages: history::Lineages,
    /// Free slots of the stack and of the heap. Apart, they still tell what kind of object died.
    free: [Vec<usize>; 2],
    next_address: u64,
    address_mask: u64,
    pub births: u64,
    /// The rest is for a function that runs alone. Each variable's slot and first contents.
    variables: Vec<(usize, Contents)>,
    next_of_a_run: u64,
    lasting_bytes: u64,
    pub races: Option<Box<Races>>,
}

impl Memory {
    pub fn new(pointer_width: u32) -> Memory {
        Memory {
            objects: Vec::new(),
            guards: Guards::default(),
            regions: Regions::default(),
            lineages: Default::default(),
            free: Default::default(),
            next_address: FIRST_ADDRESS,
            address_mask: u64::mask(pointer_width),
            births: 0,
            variables: Vec::new(),
            next_of_a_run: watch::FIRST_OF_A_RUN,
            lasting_bytes: 0,
            races: None,
        }
    }

    /// Makes an uninitialised object. `alignment` is a power of two.
    pub fn allocate(
        &mut self,
        kind: Kind,
        size: u64,
        alignment: u64,
        context: &mut Context,
    ) -> Step<Cell> {
        let lasts = context.is_alone && region(&kind).is_none();
        let (next, limit) = match (context.is_alone, lasts) {
            (false, _) => (self.next_address, self.address_mask / 2),
            (_, true) => (self.next_address, watch::FIRST_OF_A_RUN),
            // A GPU's narrow pointers reach all of them.
            (_, false) => (self.next_of_a_run, u64::mask(31)),
        };
        // An odd multiple, so that the address is never better aligned than was asked.
        let address = next.checked_next_multiple_of(alignment).map(|it| it | alignment);
        let end = address.and_then(|it| it.checked_add(size)?.checked_add(GAP));
        let (Some(address), Some(end)) = (address, end.filter(|end| *end < limit)) else {
            return Err(over(Limit::Memory));
        };
        let slot = match region(&kind).and_then(|region| self.free[region].pop()) {
            Some(slot) => slot,
            None => {
                ensure(self.objects.len() < 1 << SLOT_BITS, || over(Limit::Memory))?;
                context.reserve(SLOT_BYTES)?;
                self.objects.push(Object::default());
                self.objects.len() - 1
            }
        };
        let object = &mut self.objects[slot];
        object.create(size, context)?;
        self.births += 1;
        *if context.is_alone && !lasts {
            &mut self.next_of_a_run
        } else {
            &mut self.next_address
        } = end;
        self.lasting_bytes += if lasts { 4 * size } else { 0 };
        (object.kind, object.address, object.alignment) = (kind, address, alignment);
        (object.birth, object.dormant, object.hidden, object.guard) =
            (if lasts { 0 } else { self.births }, false, false, None);
        (object.declared, object.mergeable) = (Declared::default(), false);
        let origin = u32::from(object.generation) << SLOT_BITS | slot as u32;
        let unknown = self.address_mask & !(alignment.min(MOST_KNOWN_ALIGNMENT) - 1);
        Ok(Lane { bits: address, unknown, mark: Mark::new(Flaw::Pointer, origin) })
    }

    pub fn free(&mut self, slot: usize, context: &mut Context) {
        let object = &mut self.objects[slot];
        object.destroy(context);
        (object.generation, object.address, object.guard) =
            (object.generation.wrapping_add(1), 0, None);
        if let Some(region) = region(&object.kind) {
            self.free[region].push(slot);
        }
    }

    /// The slot of the live object that a pointer belongs to.
    #[inline]
    pub fn slot<W: Word>(&self, pointer: &Lane<W>) -> Option<usize> {
        let slot = slot_of(pointer.mark);
        let object = self.objects.get(slot).filter(|_| pointer.is_pointer())?;
        (u32::from(object.generation) == pointer.mark.origin >> SLOT_BITS).then_some(slot)
    }

    pub fn object(&self, pointer: &Cell) -> Option<&Object> {
        Some(&self.objects[self.slot(pointer)?])
    }

    /// The object of a pointer that was just allocated.
    pub fn fresh(&mut self, pointer: Cell) -> &mut Object {
        &mut self.objects[slot_of(pointer.mark)]
    }

    /// The object that `user` means by a pointer.
    #[inline]
    pub fn find(&self, pointer: Cell, user: &str, context: &mut Context) -> Step<usize> {
        self.slot(&pointer).map_or_else(|| self.find_by_address(pointer, user, context), Ok)
    }

    #[cold]
    fn find_by_address(&self, pointer: Cell, user: &str, context: &mut Context) -> Step<usize> {
        if pointer.is_pointer() {
            return Err(undefined(match self.objects[slot_of(pointer.mark)].kind {
                Kind::Stack => format!("{user} uses a local of a function that has returned"),
                _ => format!("{user} is a use after free"),
            }));
        }
        let address = context.observe(&pointer, user)?;
        if context.is_reference_alone() {
            context.trace.want(Want::Address(address));
        }
        ensure(address >= FIRST_ADDRESS, || undefined(format!("{user} uses a null pointer")))?;
        context.spend(self.objects.len() as u64 / 4)?;
        let found = self.objects.iter().position(|it| context.any_choice && it.holds(address, 0));
        found.ok_or_else(|| undefined(format!("{user} uses a pointer to no object")))
    }

    /// Checks an access of `size` bytes in every way, and says where they are.
    #[inline]
    pub fn reach(
        &mut self,
        pointer: Cell,
        size: u64,
        alignment: u64,
        access: Access,
        context: &mut Context,
    ) -> Step<Place> {
        let user = if access == Access::Write { "a write" } else { "a read" };
        let slot = self.find(pointer, user, context)?;
        let object = &self.objects[slot];
        object.need(pointer.bits, size, alignment, context);
        let allowed = match object.kind {
            Kind::Stack => !object.hidden && (!object.dormant || access == Access::Load),
            Kind::Heap(_) | Kind::Variable { constant: false, .. } => true,
            Kind::Variable { .. } | Kind::Library => access != Access::Write,
            _ => false,
        };
        let aligned = (pointer.bits & (alignment - 1) == 0 || object.allows_misalignment)
            && (object.alignment >= alignment || context.any_choice);
        if !(allowed && aligned && object.holds(pointer.bits, size)) {
            return Err(refusal(object, pointer.bits, size, alignment, user, allowed));
        }
        let place = Place { slot, offset: (pointer.bits - object.address) as usize };
        let is_guarded =
            object.guard.is_some() || pointer.mark.view != 0 || self.guards.has_effects();
        if is_guarded
            || object.history.is_some()
            || object.watch.is_some()
            || self.regions.is_joined()
        {
            self.check_promises(&pointer, place, size, access == Access::Write, context)?;
        }
        Ok(place)
    }

    #[inline(never)]
    fn check_promises(
        &mut self,
        pointer: &Cell,
        place: Place,
        size: u64,
        write: bool,
        context: &mut Context,
    ) -> Step {
        self.watch(place, size, write)?;
        let object = &mut self.objects[place.slot];
        self.guards.check(object, pointer, place, size, write, context)?;
        object.check_history(pointer.mark.lineage, place.offset, size as usize, write, context)?;
        match self.regions.is_joined() && object.is_writable() {
            true => self.regions.check(object, pointer.bits, size, write, context),
            false => Ok(()),
        }
    }

    pub fn extract(&mut self, from: Cell, size: u64, context: &mut Context) -> Step<Contents> {
        let place = self.reach(from, size, 1, Access::Read, context)?;
        context.spend_on_bytes(size)?;
        Ok(self.objects[place.slot].extract(place.offset, size as usize))
    }

    pub fn copy(&mut self, to: Cell, from: Cell, size: u64, context: &mut Context) -> Step {
        let contents = self.extract(from, size, context)?;
        let place = self.reach(to, size, 1, Access::Write, context)?;
        if let Some(slot) = self.slot(&from).filter(|it| context.is_alone && *it != place.slot) {
            let offset = (from.bits - self.objects[slot].address) as usize;
            self.pass_feeds(Place { slot, offset }, place, size as usize);
        }
        self.objects[place.slot].insert(place.offset, &contents, context)
    }

    /// Whether two pointers into different objects differ wherever those objects lie.
    pub fn are_distinct<W: Word>(&self, a: &Lane<W>, b: &Lane<W>) -> bool {
        let [first, second] = [a, b].map(|pointer| &self.objects[slot_of(pointer.mark)]);
        let offset = |pointer: &Lane<W>, object: &Object| {
            (pointer.bits.low() as u64).wrapping_sub(object.address)
        };
        let is_sound = |pointer, object: &Object| {
            self.slot(pointer).is_some()
                && !object.dormant
                && offset(pointer, object) <= object.size()
        };
        let follows = |a, first: &Object, b, second| {
            offset(a, first) == first.size() && offset(b, second) == 0
        };
        region(&first.kind) != region(&second.kind)
            || is_sound(a, first)
                && is_sound(b, second)
                && !first.may_merge_with(second)
                && !follows(a, first, b, second)
                && !follows(b, second, a, first)
    }

    /// Limits what the rest of this call may do through `pointer`, which becomes a new view.
    pub fn guard(
        &mut self,
        pointer: &mut Cell,
        rights: Rights,
        initializes: &[(i64, i64)],
        context: &mut Context,
    ) -> Step {
        let Some(slot) = self.slot(pointer) else { return Ok(()) };
        self.guards.add(&mut self.objects[slot], slot, pointer, rights, initializes, context)
    }

    /// Limits what the rest of this call may do to the objects that exist now.
    pub fn limit_effects(&mut self, effects: Effects, arguments: impl Iterator<Item = Cell>) {
        let arguments = arguments.filter_map(|it| self.slot(&it)).collect();
        self.guards.add_effects(effects, self.births, arguments);
    }
}

/// Cuts a range of bytes into chunks of 64: the index of each, and a mask of its part of the range.
fn chunks(start: u64, size: u64) -> impl Iterator<Item = (u64, u64)> {
    (start / 64..(start + size).div_ceil(64)).map(move |chunk| {
        let below = |end: u64| u64::mask(end.saturating_sub(chunk * 64).min(64) as u32);
        (chunk, below(start + size) & !below(start))
    })
}

fn slot_of(pointer: Mark) -> usize {
    (pointer.origin & ((1 << SLOT_BITS) - 1)) as usize
}

fn region(kind: &Kind) -> Option<usize> {
    match kind {
        Kind::Stack => Some(0),
        Kind::Heap(_) => Some(1),
        _ => None,
    }
}

#[cold]
fn refusal(
    object: &Object,
    address: u64,
    size: u64,
    alignment: u64,
    user: &str,
    allowed: bool,
) -> Box<Halt> {
    let offset = address.wrapping_sub(object.address) as i64;
    undefined(match &object.kind {
        Kind::Opaque(_, reason) => return reason.clone(),
        Kind::Stream { .. } => return unsupported("the inside of a `FILE`"),
        Kind::Function(_) | Kind::Callback(_) | Kind::Block(..) => {
            format!("{user} uses the address of code")
        }
        Kind::Stack if object.hidden => {
            format!("{user} in a `tail` call uses a local of its caller")
        }
        Kind::Stack if !allowed => format!("{user} uses a local outside its lifetime"),
        _ if !allowed => format!("{user} changes a constant"),
        _ if object.holds(address, size) && object.alignment < alignment => format!(
            "{user} must be aligned to {alignment} bytes, and its object is only to {}",
            object.alignment
        ),
        _ if object.holds(address, size) => format!("{user} is not aligned to {alignment} bytes"),
        _ => format!(
            "{user} is out of bounds: {size} bytes at offset {offset} of an object of {}",
            object.size()
        ),
    })
}
