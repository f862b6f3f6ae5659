//! What memory does when one function runs alone, on one input after another.

use super::{Contents, Kind, Memory, Object, Place, Regions, region};
use crate::compute::Context;
use crate::halt::Step;
use crate::lane::Cell;
use crate::shape::Shape;
use crate::trace::{Feed, Field};

/// Each run's own objects start here, above the globals, which stay from run to run.
pub(super) const FIRST_OF_A_RUN: u64 = 0x1000_0000;
const MOST_FEEDS: usize = 8;

/// Kept for an object that the outside may see: one of the input, or a variable.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Watch {
    /// Which object of the input it is.
    pub given: Option<usize>,
    pub is_touched: bool,
    pub is_written: bool,
    /// Whether it was written since an external call last saw it.
    pub is_unseen: bool,
    /// The size of the last write, in which a difference is shown.
    pub unit: u8,
}

impl Memory {
    /// Keeps a variable's first contents for the runs to come.
    pub fn keep_variable(&mut self, slot: usize) {
        let object = &mut self.objects[slot];
        object.watch = Some(Watch::default());
        self.variables.push((slot, object.extract(0, object.size() as usize)));
    }

    /// The slots of the variables that the run has accessed.
    pub fn touched_variables(&self) -> impl Iterator<Item = usize> {
        let slots = self.variables.iter().map(|it| it.0);
        slots.filter(|it| self.objects[*it].watch.is_some_and(|it| it.is_touched))
    }

    /// Forgets the last run.
    pub fn restart(&mut self, context: &mut Context) -> Step {
        for slot in 0..self.objects.len() {
            let object = &self.objects[slot];
            if region(&object.kind).is_some() && object.address != 0 {
                self.free(slot, context);
            }
        }
        context.restart(self.lasting_bytes);
        for (slot, contents) in &self.variables {
            restore(&mut self.objects[*slot], contents, context)?;
        }
        self.guards.restart(&mut self.objects);
        (self.regions, self.lineages, self.races) = (Regions::default(), Default::default(), None);
        self.next_of_a_run = FIRST_OF_A_RUN;
        Ok(())
    }

    /// Tells the search that the run needs these bytes, if they are of the input.
    #[inline]
    pub fn need(&self, pointer: &Cell, size: u64, alignment: u64, context: &mut Context) {
        if let Some(object) = self.object(pointer) {
            object.need(pointer.bits, size, alignment, context);
        }
    }

    pub(super) fn watch(&mut self, place: Place, size: u64, write: bool) -> Step {
        let object = &mut self.objects[place.slot];
        let Some(watch) = &mut object.watch else { return Ok(()) };
        watch.is_touched = true;
        watch.unit = if write && size <= 8 { size as u8 } else { watch.unit };
        (watch.is_written, watch.is_unseen) = (watch.is_written | write, watch.is_unseen | write);
        match &mut self.races {
            Some(races) if object.is_writable() => races.check(place, size, write),
            _ => Ok(()),
        }
    }

    /// What is copied from the input is still worth changing there.
    pub(super) fn pass_feeds(&mut self, from: Place, to: Place, size: usize) {
        for index in 0..self.objects[from.slot].feeds.len() {
            let feed = &self.objects[from.slot].feeds[index];
            let start = feed.start.max(from.offset);
            let end = (feed.start + feed.size).min(from.offset + size);
            if start < end {
                let (part, at) = (feed.part.clone(), feed.at + start - feed.start);
                let (size, start) = (end - start, to.offset + start - from.offset);
                self.objects[to.slot].feed(Feed { start, size, part, at });
            }
        }
    }

    /// Whether an external function that is called now could read the object through this view.
    /// If not, LLVM may move stores across the call.
    pub fn is_readable_outside(&self, slot: usize, view: u32) -> bool {
        let object = &self.objects[slot];
        let is_data = matches!(object.kind, Kind::Stack | Kind::Heap(_) | Kind::Variable { .. });
        is_data
            && !(object.dormant || object.hidden || self.regions.is_joined())
            && self.guards.allow_outside_read(object, slot, view)
    }
}

fn restore(object: &mut Object, contents: &Contents, context: &mut Context) -> Step {
    object.forget_history(context);
    object.feeds.clear();
    match object.watch.replace(Watch::default()) {
        Some(Watch { is_touched: true, .. } | Watch { given: Some(_), .. }) => {
            object.insert(0, contents, context)
        }
        _ => Ok(()),
    }
}

impl Object {
    pub fn given(&self) -> Option<usize> {
        self.watch?.given
    }

    pub fn feed(&mut self, feed: Feed) {
        if self.feeds.len() == MOST_FEEDS {
            self.feeds.remove(1);
        }
        self.feeds.push(feed);
    }

    #[inline]
    pub fn need(&self, address: u64, size: u64, alignment: u64, context: &mut Context) {
        if let Some(given) = self.given() {
            context.trace.need(given, address.wrapping_sub(self.address) as i64, size, alignment);
        }
    }

    /// Tells the search which scalars of the input a load reads.
    #[inline(never)]
    pub fn trace_load(&self, place: Place, shape: &Shape, context: &mut Context) {
        let trace = &mut context.trace;
        if self.feeds.is_empty() || !trace.is_new(place.slot, place.offset) {
            return;
        }
        shape.each_field(place.offset, &mut |offset, scalar| {
            let end = offset + scalar.width.div_ceil(8) as usize;
            let feed =
                self.feeds.iter().rfind(|it| it.start <= offset && end <= it.start + it.size);
            if let Some(Feed { start, part, at, .. }) = feed.filter(|_| !trace.is_full()) {
                trace.hints.fields.push(Field {
                    part: part.clone(),
                    at: at + offset - start,
                    scalar,
                });
            }
        });
    }
}
