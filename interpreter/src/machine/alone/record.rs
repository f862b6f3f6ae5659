//! All that the outside can tell of a run of the reference.

use std::rc::Rc;

use ir::Symbol;

use super::Machine;
use crate::code::Contract;
use crate::ending::{Ending, Stop};
use crate::halt::{Halt, Step};
use crate::input::Data;
use crate::memory::Place;
use crate::shape::Shape;

/// How many pointers, one behind the other, are followed from what the outside sees.
pub(super) const DEPTH: u32 = 2;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum End {
    /// For `void` it is empty.
    Returns(Data),
    /// Its last call never returns.
    #[default]
    Leaves,
    Traps,
}

#[derive(Default)]
pub(crate) struct Record {
    pub end: End,
    /// For each object of the input.
    pub objects: Vec<Final>,
    pub calls: Vec<Call>,
    pub output: Vec<u8>,
    pub volatile_bytes: u64,
    /// The functions that the interpreter's library ran.
    pub library: Vec<Symbol>,
    /// Whether it touched a variable that a constructor could have written.
    pub uses_variables: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Final {
    Untouched,
    Read,
    Written(Data),
    Freed,
    /// Nothing outside can look at it afterwards.
    Hidden,
}

pub(crate) struct Call {
    pub callee: Rc<str>,
    pub site: Rc<Contract>,
    pub arguments: Vec<Data>,
    pub is_pure: bool,
    /// The objects of the input that it could read, if they changed since a call last could.
    pub objects: Vec<(usize, Data)>,
    pub printed: usize,
}

impl Record {
    pub fn is_same_as(&self, other: &Record) -> bool {
        let same = |(a, b): (&Call, &Call)| (&a.callee, &a.arguments) == (&b.callee, &b.arguments);
        (&self.end, &self.objects, &self.output) == (&other.end, &other.objects, &other.output)
            && self.calls.len() == other.calls.len()
            && self.calls.iter().zip(&other.calls).all(same)
    }
}

/// Whether it stops in the way that `Ending` names.
pub(super) fn stops_as(halt: &Halt, is_it: fn(&Ending) -> bool) -> bool {
    let blank = || Stop { what: String::new(), at: None, origin: None };
    matches!(halt, Halt::Stop { ending, .. } if is_it(&ending(blank())))
}

impl Machine<'_> {
    pub(super) fn finish_record(&mut self, ended: Step, result: &Shape) -> Step<Record> {
        let end = match ended {
            Ok(()) => {
                let cells = std::mem::take(&mut self.outside.result);
                let value = self.image_of_value(result, &cells, DEPTH);
                self.outside.result = cells;
                End::Returns(value?)
            }
            Err(halt) if matches!(*halt, Halt::Leave) => End::Leaves,
            Err(halt) if stops_as(&halt, |it| matches!(it, Ending::Aborted(_))) => {
                self.check_may_leave()?;
                End::Traps
            }
            Err(halt) => return Err(halt),
        };
        let returns = matches!(end, End::Returns(_));
        let objects = (0..self.outside.objects.len()).map(|index| self.final_state(index, returns));
        let objects = objects.collect::<Step<_>>()?;
        let output = std::mem::take(&mut self.library.output);
        let volatile_bytes = self.state.volatile_bytes;
        Ok(Record {
            end,
            objects,
            output,
            volatile_bytes,
            ..std::mem::take(&mut self.outside.record)
        })
    }

    fn final_state(&mut self, index: usize, returns: bool) -> Step<Final> {
        let placed = self.outside.objects[index];
        let Some(slot) = self.state.memory.slot(&placed.pointer) else { return Ok(Final::Freed) };
        let object = &self.state.memory.objects[slot];
        let (watch, size) = (object.watch.unwrap_or_default(), object.size() as usize);
        Ok(match () {
            _ if !watch.is_touched && !placed.is_private => Final::Untouched,
            _ if !returns || placed.is_private => Final::Hidden,
            _ if !watch.is_written => Final::Read,
            _ => Final::Written(self.image(Place { slot, offset: 0 }, size, DEPTH)?),
        })
    }
}
