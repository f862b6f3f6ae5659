//! Whether an output's memory refines what the reference had there.

use std::ops::Range;

use super::place::named;
use super::{Machine, Mismatch, MismatchKind};
use crate::halt::Step;
use crate::input::{Data, Pointer, Target, describe_bytes};
use crate::lane::Cell;
use crate::memory::{Kind, Place};
use crate::word::Word;

/// Where some data is not what it should be.
pub(super) enum Wrong {
    Bytes(Range<usize>, MismatchKind),
    /// In what one of its pointers leads to.
    Behind(Mismatch),
}

impl Machine<'_> {
    /// Bytes past the end of the object are not compared.
    pub(super) fn find_wrong(&mut self, expected: &Data, place: Place) -> Step<Option<Wrong>> {
        let object = &self.state.memory.objects[place.slot];
        let (bytes, unknown) = object.raw();
        let size = expected.bytes.len().min(bytes.len() - place.offset);
        let (bytes, unknown) = (&bytes[place.offset..][..size], &unknown[place.offset..][..size]);
        // An address in the output is one that it could have, so its bits count as they are.
        let is_poison = |at: usize| object.flaw_at(place.offset + at).is_undefined();
        let is_wrong = |at: &usize| match (bytes[*at] ^ expected.bytes[*at], unknown[*at]) {
            (0, 0) => false,
            _ if expected.pointers.iter().any(|it| it.bytes().contains(at)) => false,
            _ if is_poison(*at) => {
                expected.free_at(*at) != 0xff
                    || expected.frozen.binary_search(&(*at as u32)).is_ok()
            }
            (difference, _) => difference & !expected.free_at(*at) != 0,
        };
        if let Some(first) = (0..size).find(is_wrong) {
            // It is shown as the smallest aligned word that has its wrong neighbours.
            let last =
                (first..size.min(first / 8 * 8 + 8)).take_while(is_wrong).last().unwrap_or(first);
            let unit = object.watch.map_or(1, |it| usize::from(it.unit));
            let is_open = |word: usize| {
                (0..word).any(|it| expected.free_at(first / word * word + it) == 0xff)
            };
            let mut word = 1;
            while word < 8 && (word < unit || first / word != last / word) && !is_open(word * 2) {
                word *= 2;
            }
            let kind = if is_poison(first) { MismatchKind::Poison } else { MismatchKind::Value };
            return Ok(Some(Wrong::Bytes(
                first / word * word..size.min(first / word * word + word),
                kind,
            )));
        }
        self.state.context.spend(size as u64 / 16)?;
        for pointer in
            expected.pointers.iter().filter(|it| it.bytes().end <= size && matches!(it.size, 4 | 8))
        {
            let (state, offset) = (&self.state, place.offset + pointer.at as usize);
            let width = u32::from(pointer.size) * 8;
            let got = state.memory.objects[place.slot].read(
                offset,
                width,
                &state.shapes.layout,
                &state.context,
            );
            if got.mark.flaw.is_undefined() {
                return Ok(Some(Wrong::Bytes(pointer.bytes(), MismatchKind::Poison)));
            } else if !self.is_at(pointer, got.bits)? {
                return Ok(Some(Wrong::Bytes(pointer.bytes(), MismatchKind::Value)));
            } else if let Some(pointee) = &pointer.pointee
                && let Some(mismatch) = self.compare_pointee(pointee, got)?
            {
                return Ok(Some(Wrong::Behind(mismatch)));
            }
        }
        Ok(None)
    }

    fn is_at(&mut self, pointer: &Pointer, address: u64) -> Step<bool> {
        Ok(match &pointer.target {
            Target::Private => address != 0,
            Target::Global(name) if named(self.state.module, name).is_none() => true,
            target => {
                let own = self.address_of(target)?.plus(pointer.offset as u64);
                own.bits & u64::mask(u32::from(pointer.size) * 8) == address
            }
        })
    }

    /// The place ends in a word that the pointer's name follows.
    fn compare_pointee(&mut self, expected: &Data, pointer: Cell) -> Step<Option<Mismatch>> {
        let state = &mut self.state;
        let slot = state.memory.find(pointer, "", &mut state.context).ok();
        let object = slot.map(|it| &state.memory.objects[it]);
        let gone = match object {
            None if pointer.is_pointer() => "memory that is gone",
            Some(object) if object.dormant => "a local outside its lifetime",
            Some(object) if object.hidden => "a local, in a `tail` call",
            Some(object)
                if matches!(object.kind, Kind::Stack | Kind::Heap(_) | Kind::Variable { .. }) =>
            {
                if object.holds(pointer.bits, 1) {
                    ""
                } else {
                    "the outside of an object"
                }
            }
            _ => return Ok(None),
        };
        let (Some(slot), Some(object), "") = (slot, object, gone) else {
            return Ok(Some(Mismatch::new(
                MismatchKind::Undefined,
                "what is behind",
                "memory that can be read",
                gone,
            )));
        };
        let place = Place { slot, offset: (pointer.bits - object.address) as usize };
        Ok(match self.find_wrong(expected, place)? {
            None => None,
            Some(Wrong::Behind(mismatch)) => Some(mismatch.within("a pointer behind")),
            Some(Wrong::Bytes(bytes, kind)) => {
                let at = format!("at offset {} behind", bytes.start);
                Some(self.wrong_bytes(expected, place, bytes, kind)?.within(&at))
            }
        })
    }

    pub(super) fn wrong_bytes(
        &mut self,
        expected: &Data,
        place: Place,
        bytes: Range<usize>,
        kind: MismatchKind,
    ) -> Step<Mismatch> {
        let (got, big_endian) =
            (self.image(place, bytes.end, 0)?, self.state.shapes.layout.big_endian);
        let count =
            if bytes.len() == 1 { "the byte".into() } else { format!("the {} bytes", bytes.len()) };
        let [expected, got] =
            [expected, &got].map(|it| describe_bytes(it, bytes.clone(), big_endian));
        Ok(Mismatch::new(kind, count, expected, got))
    }
}
