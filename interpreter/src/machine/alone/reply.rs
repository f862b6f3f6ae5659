//! What a made-up function returns and writes, held to the promises that it makes.

use std::rc::Rc;

use super::Machine;
use super::external::External;
use crate::halt::{Step, ensure, undefined};
use crate::input::{Input, Part, Reply};
use crate::lane::{Cell, Flaw};
use crate::memory::Access;
use crate::shape::Shape;
use crate::trace::Want;

/// Each callee has at most so many replies, and writes at most so many bytes through an argument.
const MOST_REPLIES: usize = 12;
const LARGEST_WRITE: usize = 512;

impl Machine<'_> {
    /// The reply for this call, and which one it is.
    pub(super) fn reply<'i>(
        &mut self,
        call: &External,
        input: &'i Input,
        result: &Rc<Shape>,
    ) -> (usize, Option<&'i Reply>) {
        let name = &call.callee.name;
        let replies = input.replies.get(&**name).map_or(&[][..], |it| it);
        let mut turn = 0;
        if !call.is_pure() {
            let count = self.outside.turns.entry(name.clone()).or_default();
            (turn, *count) = (*count, *count + 1);
        }
        let is_missing = turn >= replies.len() && turn < MOST_REPLIES;
        if is_missing && result.cells > 0 {
            self.state.context.trace.want(Want::Reply(name.clone(), turn, result.clone()));
        }
        let turn = turn.min(replies.len().saturating_sub(1));
        (turn, replies.get(turn))
    }

    /// A `noalias` result is an object that nothing else leads to, of the size that `allocsize` says.
    pub(super) fn check_new_memory(
        &mut self,
        call: &External,
        input: &Input,
        result: Cell,
    ) -> Step {
        let object = self.state.memory.object(&result).filter(|_| !self.state.context.any_choice);
        let Some((object, index)) = object.and_then(|it| Some((it, it.given()?))) else {
            return Ok(());
        };
        let (is_start, size) = (object.address == result.bits, object.size());
        if let Some(factors) = call.contracts().map(|it| &it.size_factors).find(|it| !it.is_empty())
        {
            let factor = |index: &usize| {
                call.arguments.get(*index).and_then(|it| it.1.first()).filter(|it| it.is_known())
            };
            let asked = factors.iter().try_fold(1u64, |all, it| all.checked_mul(factor(it)?.bits));
            self.state.context.trace.want(Want::Size(index, asked.unwrap_or(u64::MAX)));
            ensure(is_start && asked == Some(size), || {
                undefined("a result is not of its `allocsize`")
            })?;
        }
        if call.contracts().any(|it| it.returns_new_memory)
            || call.callee.known.is_some_and(|it| !it.is_pure)
        {
            let placed = &mut self.outside.objects[index];
            let is_alone = input.objects[index].global.is_none() && input.references_to(index) == 1;
            ensure(is_alone && !placed.is_new, || {
                undefined("a `noalias` result is not new memory")
            })?;
            (placed.is_new, placed.is_private) = (true, !input.is_native);
        }
        Ok(())
    }

    pub(super) fn write_through_arguments(
        &mut self,
        call: &External,
        turn: usize,
        reply: Option<&Reply>,
    ) -> Step {
        let writes = reply.map_or(&[][..], |it| &it.writes);
        let part = |argument| Part::Write(call.callee.name.clone(), turn, argument);
        for write in writes.iter().filter(|it| !it.data.bytes.is_empty()) {
            let is_allowed = call.permission(write.argument).write || self.state.context.any_choice;
            let pointer = call
                .pointer(write.argument)
                .filter(|_| is_allowed)
                .unwrap_or(Cell::ZERO)
                .plus(write.offset);
            let (size, room) = (write.data.bytes.len(), self.room_at(&pointer));
            let state = &mut self.state;
            let place = match pointer.is_known() && !state.context.any_choice {
                true => Err(undefined("an external function writes where it may not")),
                false => {
                    state.memory.reach(pointer, size as u64, 1, Access::Write, &mut state.context)
                }
            };
            let fitting = if room < size { room } else { 0 };
            let place = place.inspect_err(|_| {
                state.context.trace.want(Want::Write(part(write.argument), fitting))
            })?;
            self.write_data(place, &write.data, size)?;
            self.feed(place, size, part(write.argument));
        }
        for argument in
            (0..call.arguments.len()).filter(|_| !self.state.context.any_choice).collect::<Vec<_>>()
        {
            let Some(pointer) = call.pointer(argument).filter(|_| call.permission(argument).write)
            else {
                continue;
            };
            let room = self.room_at(&pointer).min(LARGEST_WRITE);
            let Some(object) = self.state.memory.object(&pointer).filter(|_| room > 0) else {
                continue;
            };
            let (start, trace) =
                ((pointer.bits - object.address) as usize, &mut self.state.context.trace);
            // What a callee is given uninitialised, it is most likely meant to fill.
            if writes.iter().all(|it| it.argument != argument)
                && object.flaw_at(start) == Flaw::Uninitialised
            {
                trace.want(Want::Write(part(argument), room));
            } else if trace.hints.writable.len() < MOST_REPLIES {
                trace.hints.writable.push((part(argument), room));
            }
        }
        Ok(())
    }

    /// How many bytes could be written from a pointer on.
    fn room_at(&self, pointer: &Cell) -> usize {
        let object = self
            .state
            .memory
            .object(pointer)
            .filter(|it| it.is_writable() && it.holds(pointer.bits, 0));
        object.map_or(0, |it| (it.address + it.size() - pointer.bits) as usize)
    }
}
