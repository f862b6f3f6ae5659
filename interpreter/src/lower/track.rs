//! Lowers the promises about memory that attributes, metadata and intrinsics make.

use std::rc::Rc;

use ir::{Instruction, PartKind, Statement};

use super::Lowering;
use super::attributes::{Attributes, is_pointer};
use crate::code::{Action, OpKind, Slot, Typed};
use crate::halt::Step;
use crate::memory::{Dead, Invariance, Rights};
use crate::metadata;
use crate::shape::Scalar;
use crate::table::Category;
use crate::track::{Field, Track};

impl Lowering<'_, '_> {
    pub(super) fn track(&mut self, track: Track, to: Slot) -> Step {
        if self.state.context.any_choice || self.nesting > 0 {
            return Ok(());
        }
        let work = match &track {
            Track::OpenRegions(count) => *count,
            Track::Restart(regions) => regions.len(),
            Track::TagFields { fields, .. } => fields.len(),
            _ => 1,
        };
        self.push(OpKind::Do(Action::Track(Box::new(track))), to, work as u64)
    }

    /// A register of the frame that `track` fills.
    pub(super) fn tracked_register(&mut self, track: Track) -> Step<Slot> {
        let slot = self.temporary(self.state.shapes.single(Scalar::integer(64)))?.slot;
        self.track(track, slot).map(|()| slot)
    }

    pub(super) fn guard(&mut self, attributes: &Attributes, value: &Typed) -> Step {
        if !is_pointer(value) {
            return Ok(());
        }
        if attributes.has("writable") {
            self.track(Track::Writable, value.slot)?;
        }
        let (mut rights, mut initializes) = (attributes.rights(), attributes.initializes());
        if self.state.context.any_choice {
            (rights.dead, initializes) = (Dead::Never, Box::default());
        }
        // LLVM speculates loads through `noalias` parameters, of bytes that another may write.
        rights.noalias &= self.state.reference.is_none();
        if rights != Rights::ALL || !initializes.is_empty() {
            let work = 1 + initializes.len() as u64;
            self.push(OpKind::Do(Action::Guard(rights, initializes)), value.slot, work)?;
        }
        let is_claimed =
            rights.noalias && attributes.has("writable") && self.state.context.is_alone;
        match attributes.numbers("dereferenceable").next().filter(|_| is_claimed) {
            Some(size) => self.track(Track::Claim(size), value.slot),
            None => Ok(()),
        }
    }

    /// Follows a load or a store of `value`.
    pub(super) fn invariants(
        &mut self,
        access: &Statement,
        pointer: &Typed,
        value: &Typed,
    ) -> Step {
        if access.part("!invariant.load").is_some() {
            self.track(Track::StartInvariant(value.shape.stored, Invariance::Load), pointer.slot)?;
        }
        match (access.part("!invariant.group"), value.shape.cells) {
            (None, _) => {}
            (_, 1) => self.track(Track::InGroup(value.slot), pointer.slot)?,
            _ => self.state.context.leave_undecided(Category::Metadata, "invariant.group"),
        }
        Ok(())
    }

    /// The fields that `!tbaa.struct` lists, or one for all of a copy that has `!tbaa`.
    pub(super) fn tagged_fields(&mut self, call: &Instruction) -> Rc<[Field]> {
        let (module, tags) = (self.state.module, &mut self.state.tags);
        let Some(node) = call.part("!tbaa.struct").and_then(|it| metadata::node(module, call, it))
        else {
            let whole = Field { offset: 0, size: u64::MAX, tag: tags.of(call) };
            return (whole.tag != 0).then_some(whole).into_iter().collect();
        };
        let number = |part| metadata::number(metadata::value(node, part)?);
        let parts = Vec::from_iter(node.parts_of(PartKind::Field));
        let fields = parts.as_chunks().0.iter().map(|[offset, size, tag]| {
            let tag = tags.number(node.reference_in(tag.span)?);
            Some(Field { offset: number(offset)?, size: number(size)?, tag })
        });
        // Older clangs list each member of a union and each bit-field, over one another.
        let are_apart = |fields: &Rc<[Field]>| {
            fields.is_sorted_by(|a, b| a.offset.saturating_add(a.size) <= b.offset)
        };
        let fields = fields.collect::<Option<Rc<[_]>>>().filter(are_apart);
        if fields.is_none() || call.part("!tbaa").is_some() {
            self.state.context.leave_undecided(Category::Metadata, "tbaa.struct");
            self.state.context.leave_undecided(Category::Metadata, "tbaa");
        }
        fields.unwrap_or_default()
    }
}
