//! Holds an optimiser's output to the record of its input.

use std::fmt::{self, Display, Formatter};
use std::rc::Rc;

use ir::Type;

use super::contents::Wrong;
use super::external::External;
use super::record::{Call, stops_as};
use super::{End, Entry, Final, Machine, Record};
use crate::ending::Ending;
use crate::halt::{Halt, Step, ensure, invalid, unsupported};
use crate::input::{Data, describe, object_name};
use crate::lane::Cell;
use crate::machine::progress::ENDLESS;
use crate::memory::Place;
use crate::shape::Shape;

/// How an output is no refinement of its input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub kind: MismatchKind,
    /// Such as `the result`, or `4 bytes at object1 + 8`.
    pub place: String,
    pub expected: String,
    pub got: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MismatchKind {
    Value,
    Poison,
    Undefined,
    Calls,
}

pub(super) struct Expected {
    pub record: Rc<Record>,
    /// The next call with side effects is not before this one. The last pure call matched that one.
    next: usize,
    last_pure: usize,
}

impl Display for Mismatch {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}: expected {}, got {}", self.place, self.expected, self.got)
    }
}

impl Mismatch {
    pub(super) fn new(
        kind: MismatchKind,
        place: impl Into<String>,
        expected: impl Into<String>,
        got: impl Into<String>,
    ) -> Self {
        Mismatch { kind, place: place.into(), expected: expected.into(), got: got.into() }
    }

    pub(super) fn within(self, whole: &str) -> Mismatch {
        Mismatch { place: format!("{} {whole}", self.place), ..self }
    }
}

impl Expected {
    pub fn new(record: Rc<Record>) -> Expected {
        Expected { record, next: 0, last_pure: 0 }
    }

    /// The next call with side effects, and its number among those.
    fn upcoming(&self) -> (Option<usize>, usize) {
        let calls = &self.record.calls;
        let number = 1 + calls[..self.next].iter().filter(|it| !it.is_pure).count();
        ((self.next..calls.len()).find(|it| !calls[*it].is_pure), number)
    }
}

impl Machine<'_> {
    fn differ(&mut self, mismatch: Option<Mismatch>) -> Step {
        self.outside.mismatch = mismatch;
        ensure(self.outside.mismatch.is_none(), || Box::new(Halt::Leave))
    }

    pub(super) fn expect_call(&mut self, call: &External) -> Step {
        let expected = self.outside.expected.as_mut().ok_or_else(invalid)?;
        let (record, name) = (expected.record.clone(), &call.callee.name);
        let upcoming = (expected.next..record.calls.len()).find(|it| !record.calls[*it].is_pure);
        if let Some(index) =
            upcoming.filter(|it| record.calls[*it].callee == *name && !call.is_pure())
        {
            let mismatch = self.compare_call(call, &record.calls[index], &record)?;
            let expected = self.outside.expected.as_mut().ok_or_else(invalid)?;
            let mismatch = mismatch
                .map(|it| it.within(&format!("call {}, to @{name}", expected.upcoming().1)));
            expected.next = index + 1;
            self.differ(mismatch)?;
            let is_last = record.end == End::Leaves && index + 1 == record.calls.len();
            return ensure(!is_last, || Box::new(Halt::Leave));
        }
        let (start, count) = (expected.last_pure, record.calls.len());
        let alike = (start..count).chain(0..start).filter(|it| record.calls[*it].callee == *name);
        let mut first = None;
        for index in alike {
            ensure(record.calls[index].is_pure == call.is_pure(), || {
                unsupported(format!("calls of @{name} of which only some are pure"))
            })?;
            if call.is_pure() {
                let Some(mismatch) = self.compare_call(call, &record.calls[index], &record)? else {
                    self.outside.expected.iter_mut().for_each(|it| it.last_pure = index);
                    return Ok(());
                };
                first.get_or_insert(mismatch);
            }
        }
        let got = format!("a call to @{name}");
        let mismatch = match first {
            // Only a call of the input's has shown that the reply keeps the callee's promises.
            _ if call.is_pure() && call.is_speculatable() => {
                return ensure(first.is_some(), || {
                    unsupported(format!("a speculated call to @{name}"))
                });
            }
            Some(mismatch) => mismatch.within(&got),
            // It may be undefined for arguments that the input never gives it.
            None if call.is_pure() => {
                Mismatch::new(MismatchKind::Calls, "the calls", format!("none to @{name}"), got)
            }
            None => self.missing_call(&record, got)?,
        };
        self.differ(Some(mismatch))
    }

    fn missing_call(&self, record: &Record, got: String) -> Step<Mismatch> {
        let (upcoming, number) = self.outside.expected.as_ref().ok_or_else(invalid)?.upcoming();
        let expected = upcoming
            .map_or("no more calls".into(), |it| format!("a call to @{}", record.calls[it].callee));
        Ok(Mismatch::new(MismatchKind::Calls, format!("external call {number}"), expected, got))
    }

    /// The place ends in a word that the call's name follows.
    fn compare_call(
        &mut self,
        call: &External,
        expected: &Call,
        record: &Record,
    ) -> Step<Option<Mismatch>> {
        if call.arguments.len() != expected.arguments.len() {
            let [wanted, got] =
                [expected.arguments.len(), call.arguments.len()].map(|it| it.to_string());
            return Ok(Some(Mismatch::new(
                MismatchKind::Calls,
                "the number of arguments of",
                wanted,
                got,
            )));
        }
        for (index, ((shape, cells), data)) in
            call.arguments.iter().zip(&expected.arguments).enumerate()
        {
            let ty = expected.site.types.get(index).ok_or_else(invalid)?;
            if let Some(mismatch) = self.compare_value(data, ty, shape, cells)? {
                let place = format!("{}argument {} of", mismatch.place, index + 1);
                return Ok(Some(Mismatch { place, ..mismatch }));
            }
        }
        for (index, data) in &expected.objects {
            if let Some(mismatch) = self.compare_object(*index, data)? {
                return Ok(Some(mismatch.within("at")));
            }
        }
        let printed = &record.output[..expected.printed];
        Ok(self.compare_output(printed).filter(|_| !expected.is_pure).map(|it| it.within("before")))
    }

    fn compare_output(&self, expected: &[u8]) -> Option<Mismatch> {
        let quoted = |text: &[u8]| format!("\"{}\"", text.escape_ascii());
        let got = &self.library.output;
        (expected != got).then(|| {
            Mismatch::new(MismatchKind::Value, "the output", quoted(expected), quoted(got))
        })
    }

    pub(super) fn finish_comparison(
        &mut self,
        ended: Step,
        entry: &Entry,
        record: &Record,
    ) -> Step<Option<Mismatch>> {
        let wanted = match record.end {
            End::Returns(_) => "a return",
            End::Leaves => "a call that never returns",
            End::Traps => "a trap",
        };
        let traps = match ended {
            Ok(()) => false,
            Err(_) if self.outside.mismatch.is_some() => return Ok(self.outside.mismatch.take()),
            Err(halt) if matches!(*halt, Halt::Leave) => {
                let is_last =
                    self.outside.expected.as_ref().is_some_and(|it| it.next == record.calls.len());
                let refusal = || unsupported("a call that never returns only in the output");
                return ensure(record.end == End::Leaves && is_last, refusal).map(|()| None);
            }
            Err(halt) if stops_as(&halt, |it| matches!(it, Ending::Aborted(_))) => true,
            // LLVM takes what was `dereferenceable` to stay so, even if the function frees it.
            Err(halt)
                if record.objects.contains(&Final::Freed)
                    && matches!(&*halt, Halt::Stop { what, .. } if what.contains("after free")) =>
            {
                return Err(halt);
            }
            Err(halt) if stops_as(&halt, |it| matches!(it, Ending::Undefined(_))) => {
                let got = match self.ending(&halt) {
                    Ending::Undefined(stop) if stop.what.starts_with(ENDLESS) => stop.to_string(),
                    ending => ending.to_string(),
                };
                let module = self.state.module;
                let wanted = match (&record.end, module.function(entry.function.code.symbol)) {
                    (End::Returns(data), Some(function)) if !data.bytes.is_empty() => {
                        format!("a return of {}", describe(module, function.return_type(), data))
                    }
                    _ => wanted.into(),
                };
                return Ok(Some(Mismatch::new(MismatchKind::Undefined, "the run", wanted, got)));
            }
            Err(halt) => return Err(halt),
        };
        let got = if traps { "a trap" } else { "a return" };
        if self.outside.expected.as_ref().is_some_and(|it| it.upcoming().0.is_some()) {
            return self.missing_call(record, got.into()).map(Some);
        }
        match &record.end {
            End::Returns(result) if !traps => self.compare_return(entry, record, result),
            End::Traps if traps => Ok(self.compare_output(&record.output)),
            _ => Ok(Some(Mismatch::new(MismatchKind::Calls, "the run", wanted, got))),
        }
    }

    fn compare_return(
        &mut self,
        entry: &Entry,
        record: &Record,
        result: &Data,
    ) -> Step<Option<Mismatch>> {
        let function =
            self.state.module.function(entry.function.code.symbol).ok_or_else(invalid)?;
        let cells = std::mem::take(&mut self.outside.result);
        let mismatch = self.compare_value(result, function.return_type(), entry.result(), &cells);
        self.outside.result = cells;
        if let Some(mismatch) = mismatch? {
            return Ok(Some(Mismatch {
                place: format!("{}the result", mismatch.place),
                ..mismatch
            }));
        }
        let input = self.outside.input.clone().ok_or_else(invalid)?;
        for (index, state) in record.objects.iter().enumerate() {
            let object = self.state.memory.object(&self.outside.objects[index].pointer);
            let is_written = object.is_none_or(|it| it.watch.is_some_and(|it| it.is_written));
            let mismatch = match state {
                Final::Written(data) => self.compare_object(index, data)?,
                Final::Untouched | Final::Read if is_written => {
                    self.compare_object(index, &input.objects[index].data)?
                }
                _ => None,
            };
            if mismatch.is_some() {
                return Ok(mismatch);
            }
        }
        if self.state.volatile_bytes < record.volatile_bytes {
            let [expected, got] =
                [record.volatile_bytes, self.state.volatile_bytes].map(|it| it.to_string());
            return Ok(Some(Mismatch::new(
                MismatchKind::Calls,
                "the bytes of volatile accesses",
                expected,
                got,
            )));
        }
        Ok(self.compare_output(&record.output))
    }

    /// The place is empty, or ends in a space that the value's name follows.
    fn compare_value(
        &mut self,
        expected: &Data,
        ty: &Type,
        shape: &Shape,
        cells: &[Cell],
    ) -> Step<Option<Mismatch>> {
        self.with_scratch(shape, |machine, place| {
            machine.state.write(place, shape, cells)?;
            Ok(match machine.find_wrong(expected, place)? {
                None => None,
                Some(Wrong::Behind(mismatch)) => Some(mismatch.within("")),
                Some(Wrong::Bytes(_, kind)) => {
                    let (module, got) =
                        (machine.state.module, machine.image(place, shape.stored as usize, 0)?);
                    Some(Mismatch::new(
                        kind,
                        "",
                        describe(module, ty, expected),
                        describe(module, ty, &got),
                    ))
                }
            })
        })
    }

    fn compare_object(&mut self, index: usize, expected: &Data) -> Step<Option<Mismatch>> {
        let input = self.outside.input.clone().ok_or_else(invalid)?;
        let name = || object_name(&input, index);
        let Some(slot) = self.state.memory.slot(&self.outside.objects[index].pointer) else {
            return Ok(Some(Mismatch::new(
                MismatchKind::Undefined,
                name(),
                "memory that is in use",
                "freed memory",
            )));
        };
        let place = Place { slot, offset: 0 };
        Ok(match self.find_wrong(expected, place)? {
            None => None,
            Some(Wrong::Behind(mismatch)) => {
                Some(mismatch.within(&format!("a pointer in {}", name())))
            }
            Some(Wrong::Bytes(bytes, kind)) => {
                let at =
                    if bytes.start == 0 { name() } else { format!("{} + {}", name(), bytes.start) };
                Some(self.wrong_bytes(expected, place, bytes, kind)?.within(&format!("at {at}")))
            }
        })
    }
}
