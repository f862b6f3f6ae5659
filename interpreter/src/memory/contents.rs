//! What `initializes`, `dead_on_return` and `dead_on_unwind` do to the bytes behind a parameter.

use std::ops::Range;

use super::object::Object;
use crate::compute::Context;
use crate::halt::Step;
use crate::lane::{Cause, Cell};

/// When what a call has written through a parameter becomes poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dead {
    Never,
    OnUnwind,
    OnReturn,
}

/// The accesses through one parameter, by their offsets in its object.
#[derive(Default)]
pub(super) struct Writes {
    /// What `initializes` promises to write, and has not been written yet.
    owed: Vec<Range<usize>>,
    /// From the first byte that was written to the last.
    span: Option<Range<usize>>,
}

impl Writes {
    pub fn new(object: &Object, pointer: &Cell, initializes: &[(i64, i64)]) -> Writes {
        let start = pointer.bits.wrapping_sub(object.address) as i64;
        let offset = |at: i64| start.saturating_add(at).clamp(0, object.size() as i64) as usize;
        let owed = initializes.iter().map(|(from, to)| offset(*from)..offset(*to));
        Writes { owed: owed.filter(|it| !it.is_empty()).collect(), span: None }
    }

    pub fn access(
        &mut self,
        object: &mut Object,
        bytes: Range<usize>,
        write: bool,
        context: &mut Context,
    ) -> Step {
        if write {
            let old = self.span.take().unwrap_or(bytes.clone());
            self.span = Some(old.start.min(bytes.start)..old.end.max(bytes.end));
        }
        if self.owed.is_empty() {
            return Ok(());
        }
        let mut rest = Vec::new();
        for owed in std::mem::take(&mut self.owed) {
            let common = owed.start.max(bytes.start)..owed.end.min(bytes.end);
            if common.is_empty() {
                rest.push(owed);
                continue;
            }
            rest.extend([owed.start..common.start, common.end..owed.end]);
            if !write {
                poison(object, common, Cause::Initializes, context)?;
            }
        }
        rest.retain(|it| !it.is_empty());
        self.owed = rest;
        context.spend(self.owed.len() as u64 / 4)
    }

    pub fn finish(
        self,
        object: &mut Object,
        dead: Dead,
        unwinds: bool,
        context: &mut Context,
    ) -> Step {
        for owed in self.owed.into_iter().filter(|_| !unwinds) {
            poison(object, owed, Cause::Initializes, context)?;
        }
        match self.span {
            Some(span) if dead == Dead::OnReturn || dead == Dead::OnUnwind && unwinds => {
                poison(object, span, Cause::Dead, context)
            }
            _ => Ok(()),
        }
    }
}

fn poison(object: &mut Object, bytes: Range<usize>, cause: Cause, context: &mut Context) -> Step {
    if !object.is_writable() {
        return Ok(());
    }
    context.spend_on_bytes(bytes.len() as u64)?;
    object.fill(bytes.start, bytes.len(), Cell::poison(cause, context.site), context)
}
