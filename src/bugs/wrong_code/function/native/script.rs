//! Turns inputs and what they must lead to into the records that `runtime.ll` follows.

use std::collections::HashMap;

use interpreter::function::{Behaviour, Data, End, ExternalCall, Input, Reply, Target};
use ir::{Symbol, Type};

use super::driver::{Address, Driver, FOLLOWED, LONGEST_SCRIPT, MEMORY, MEMORY_BYTES, NULL, Port};
use super::signature::Passed;
use crate::bugs::wrong_code::code::spelled;

/// Around each object lie this many bytes that nothing may write.
const GUARD_BYTES: usize = 16;
const GUARD: u8 = 0x5c;
const HEADER_BYTES: usize = 28;

#[derive(Clone, Copy)]
enum Operation {
    End,
    Start,
    Set,
    Check,
    SetPointer,
    CheckPointer,
    Follow,
    Call,
    Expect,
    Resume,
    Leave,
}

/// What a record looks at.
#[derive(Clone, Debug)]
pub enum Sought {
    Start,
    /// A result or an argument, and where it is.
    Value {
        place: String,
        ty: Type,
        data: Data,
    },
    Memory {
        object: usize,
    },
    /// The bytes before an object or after it.
    Guard {
        object: usize,
    },
    Pointer {
        place: String,
    },
    /// The call with this index, or else the return.
    Call(Option<usize>),
}

pub struct Script<'a> {
    driver: &'a Driver,
    function: Symbol,
    bytes: Vec<u8>,
    /// With the offset of its record, in that order, and the index of its input.
    pub sought: Vec<(u32, usize, Sought)>,
    /// Of the input that is being added.
    index: usize,
    objects: Vec<Address>,
    callbacks: HashMap<String, usize>,
}

/// Why an input cannot be run natively.
type Unfit = &'static str;
const TOO_LARGE: Unfit = "its memory is too large for the driver";
const NO_STAND_IN: Unfit = "the driver cannot stand in for a function that it calls";

impl<'a> Script<'a> {
    pub fn new(driver: &'a Driver, function: Symbol) -> Self {
        let (bytes, sought, objects, callbacks) = Default::default();
        Self { driver, function, bytes, sought, index: 0, objects, callbacks }
    }

    /// What the record at this offset looks at, and the index of its input.
    pub fn sought_at(&self, record: u32) -> Option<(&usize, &Sought)> {
        let (at, index, sought) =
            self.sought[..self.sought.partition_point(|it| it.0 <= record)].last()?;
        (*at == record).then_some((index, sought))
    }

    pub fn finish(&self) -> Vec<u8> {
        [&self.bytes[..], &[Operation::End as u8; HEADER_BYTES]].concat()
    }

    pub fn add(&mut self, index: usize, input: &Input, expected: &Behaviour) -> Result<(), Unfit> {
        let start = self.bytes.len();
        self.index = index;
        let added = self.records(input, expected).and_then(|()| {
            (self.bytes.len() + HEADER_BYTES <= LONGEST_SCRIPT).then_some(()).ok_or(TOO_LARGE)
        });
        if added.is_ok() {
            let length = (self.bytes.len() - start) as u32;
            self.bytes[start + 16..start + 20].copy_from_slice(&length.to_le_bytes());
        } else {
            self.bytes.truncate(start);
            self.sought.truncate(self.sought.partition_point(|it| it.0 < start as u32));
        }
        added
    }

    fn records(&mut self, input: &Input, expected: &Behaviour) -> Result<(), Unfit> {
        let driver = self.driver;
        let caller = driver.callers.get(&self.function);
        let caller = caller.ok_or("the driver cannot pass a value of its signature")?;
        if input.arguments.len() != caller.arguments.len() {
            return Err("the driver cannot pass variadic arguments");
        }
        self.seek(Sought::Start);
        self.record(Operation::Start, NULL, 0, NULL, &[]);
        let number = (self.index as u32 + 1).to_le_bytes();
        self.set_bytes(MEMORY, &number);
        self.place_objects(input)?;
        let stand_ins = expected.calls.iter().map(|call| self.stand_in(call));
        let stand_ins = stand_ins.collect::<Result<Vec<_>, _>>()?;
        let calls = || expected.calls.iter().zip(&stand_ins);
        self.callbacks = calls().map(|(call, at)| (call.callee.clone(), *at)).collect();
        if calls().any(|(call, at)| self.callbacks[&call.callee] != *at) {
            return Err("it calls one pointer with two signatures");
        }
        for (object, at) in input.objects.iter().zip(self.objects.clone()) {
            self.set(at, &object.data, object.data.bytes.len())?;
        }
        let passed = caller.signature.parameters.iter().zip(&caller.arguments);
        for (argument, (passed, at)) in input.arguments.iter().zip(passed) {
            self.set(*at, &argument.data, passed.room as usize)?;
        }
        let reply = |call: &ExternalCall, nth: usize| {
            input.replies.get(&call.callee).and_then(|all| all.get(nth).or(all.last()))
        };
        // A backend neither drops nor repeats a call that writes through an argument.
        let is_heard = |call: &ExternalCall| {
            !call.is_pure || reply(call, 0).is_some_and(|it| !it.writes.is_empty())
        };
        for (call, at) in calls().filter(|(call, _)| !is_heard(call)) {
            if calls()
                .any(|(other, same)| same == at && (is_heard(other) || other.callee != call.callee))
            {
                return Err(NO_STAND_IN);
            }
            self.set_bytes(driver.stand_ins[*at].unheard, &number);
            self.reply(&driver.stand_ins[*at].port, reply(call, 0))?;
        }
        self.record(Operation::Call, caller.code, 0, NULL, &[]);
        let mut counts = HashMap::new();
        for (index, (call, at)) in calls().enumerate().filter(|(_, (call, _))| is_heard(call)) {
            let port = &driver.stand_ins[*at].port;
            self.seek(Sought::Call(Some(index)));
            self.record(Operation::Expect, NULL, at + 1, NULL, &[]);
            let passed = port.signature.parameters.iter().zip(&port.arguments);
            for (nth, ((_, data), (passed, at))) in call.arguments.iter().zip(passed).enumerate() {
                let place =
                    format!("argument {} of call {}, to @{}", nth + 1, index + 1, call.callee);
                self.check_value(place, passed, *at, data);
            }
            if expected.end == End::Leaves && index + 1 == expected.calls.len() {
                self.record(Operation::Leave, NULL, 0, NULL, &[]);
                return Ok(());
            }
            let turn = counts.entry(&call.callee).or_insert(0);
            self.reply(port, reply(call, if call.is_pure { 0 } else { *turn }))?;
            *turn += usize::from(!call.is_pure);
            self.record(Operation::Resume, NULL, 0, NULL, &[]);
        }
        let End::Returns(result) = &expected.end else { return Err("it traps") };
        self.seek(Sought::Call(None));
        self.record(Operation::Expect, NULL, 0, NULL, &[]);
        if let Some(passed) = &caller.signature.result {
            self.check_value("the result".into(), passed, caller.result, result);
        }
        self.check_objects(input, expected)
    }

    /// An object is no better aligned than it has to be.
    fn place_objects(&mut self, input: &Input) -> Result<(), Unfit> {
        let mut end = u64::from(self.driver.reserved);
        self.objects.clear();
        for object in &input.objects {
            let length = object.data.bytes.len();
            if let Some(name) = &object.global {
                let known = self.driver.variables.get(name).filter(|it| length <= it.1);
                self.objects.push(known.ok_or("the driver cannot set a variable that it uses")?.0);
                continue;
            }
            let alignment = object.alignment.clamp(1, 4096);
            let start = (end + GUARD_BYTES as u64).next_multiple_of(2 * alignment) + alignment;
            end = start + (length + GUARD_BYTES) as u64;
            if end > MEMORY_BYTES.into() || object.alignment > alignment {
                return Err(TOO_LARGE);
            }
            let at = Address { offset: start as i32, ..MEMORY };
            guards(at, length).for_each(|it| self.set_bytes(it, &[GUARD; GUARD_BYTES]));
            self.objects.push(at);
        }
        Ok(())
    }

    fn check_objects(&mut self, input: &Input, expected: &Behaviour) -> Result<(), Unfit> {
        let all = input.objects.iter().zip(&expected.objects).zip(self.objects.clone());
        for (object, ((before, after), at)) in all.enumerate() {
            self.check(at, after, Sought::Memory { object }, &object_name(input, object));
            for guard in guards(at, before.data.bytes.len()).filter(|_| before.global.is_none()) {
                self.seek(Sought::Guard { object });
                let bytes = [[GUARD; GUARD_BYTES], [0xff; GUARD_BYTES]].concat();
                self.record(Operation::Check, guard, GUARD_BYTES, NULL, &bytes);
            }
        }
        Ok(())
    }

    /// A made-up function gets the stand-in for the only calls through a pointer that fit.
    fn stand_in(&self, call: &ExternalCall) -> Result<usize, Unfit> {
        let all = &self.driver.stand_ins;
        if let Some(named) = all.iter().position(|it| it.name.as_ref() == Some(&call.callee)) {
            return Ok(named);
        }
        let mut fitting = (0..all.len()).filter(|at| {
            let types = all[*at].port.signature.parameters.iter().map(|it| spelled(&it.ty));
            all[*at].name.is_none() && types.eq(call.arguments.iter().map(|it| it.0.clone()))
        });
        fitting.next().filter(|_| fitting.next().is_none()).ok_or(NO_STAND_IN)
    }

    fn reply(&mut self, port: &Port, reply: Option<&Reply>) -> Result<(), Unfit> {
        let room = port.signature.result.as_ref().map_or(0, |it| it.room as usize);
        let Some(reply) = reply else {
            self.set_bytes(port.result, &vec![0; room]);
            return Ok(());
        };
        for write in reply.writes.iter().filter(|it| !it.data.bytes.is_empty()) {
            let pointer = *port.arguments.get(write.argument).ok_or(NO_STAND_IN)?;
            self.record(Operation::Follow, pointer, 0, NULL, &[]);
            let at = FOLLOWED.plus(write.offset as i64).ok_or(TOO_LARGE)?;
            self.set(at, &write.data, write.data.bytes.len())?;
        }
        self.set(port.result, &reply.result, room)
    }

    fn address(&self, target: &Target, offset: i64) -> Option<Address> {
        let start = match target {
            Target::Null => NULL,
            Target::Object(index) => *self.objects.get(*index)?,
            Target::Global(name) => self.driver.variables.get(name)?.0,
            Target::Callback(number) => match self.callbacks.get(&Input::callback_name(*number)) {
                Some(at) => self.driver.stand_ins[*at].port.code,
                // It is never called, so any address that is its own will do.
                None => MEMORY.plus(i64::from(MEMORY_BYTES) + 16 * i64::from(*number))?,
            },
            Target::Private => return None,
        };
        start.plus(offset)
    }

    fn set(&mut self, at: Address, data: &Data, length: usize) -> Result<(), Unfit> {
        let mut bytes = data.bytes.clone();
        bytes.resize(length, 0);
        self.set_bytes(at, &bytes);
        for pointer in data.pointers.iter().filter(|it| (it.at as usize) < length) {
            if pointer.target == Target::Null && pointer.offset != 0 {
                return Err("it needs a pointer to no object");
            }
            let target = self.address(&pointer.target, pointer.offset);
            let (place, target) = at.plus(pointer.at.into()).zip(target).ok_or(TOO_LARGE)?;
            self.record(Operation::SetPointer, place, 0, target, &[]);
        }
        Ok(())
    }

    fn set_bytes(&mut self, at: Address, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.record(Operation::Set, at, bytes.len(), NULL, bytes);
        }
    }

    fn check_value(&mut self, place: String, passed: &Passed, at: Address, data: &Data) {
        let sought =
            Sought::Value { place: place.clone(), ty: passed.ty.clone(), data: data.clone() };
        if data.bytes.len() <= passed.room as usize {
            self.check(at, data, sought, &place);
        }
    }

    fn check(&mut self, at: Address, data: &Data, sought: Sought, place: &str) {
        let mask = mask(data);
        if mask.iter().any(|it| *it != 0) {
            self.seek(sought);
            self.record(Operation::Check, at, mask.len(), NULL, &[&data.bytes[..], &mask].concat());
        }
        for pointer in &data.pointers {
            let target = self.address(&pointer.target, pointer.offset);
            if let Some((at, target)) = at.plus(pointer.at.into()).zip(target) {
                let place = match pointer.at {
                    0 => place.into(),
                    offset => format!("{place} + {offset}"),
                };
                self.seek(Sought::Pointer { place });
                self.record(Operation::CheckPointer, at, pointer.size.into(), target, &[]);
            }
        }
    }

    fn seek(&mut self, sought: Sought) {
        self.sought.push((self.bytes.len() as u32, self.index, sought));
    }

    fn record(&mut self, what: Operation, at: Address, length: usize, other: Address, rest: &[u8]) {
        let size = HEADER_BYTES + rest.len().next_multiple_of(4);
        let (offset, other_offset) = (at.offset.cast_unsigned(), other.offset.cast_unsigned());
        let fields =
            [what as u32, size as u32, at.base, offset, length as u32, other.base, other_offset];
        let end = self.bytes.len() + size;
        // This is hot, and iterator adapters are slow in a crate that is built unoptimised.
        for field in &fields {
            self.bytes.extend_from_slice(&field.to_le_bytes());
        }
        self.bytes.extend_from_slice(rest);
        self.bytes.resize(end, 0);
    }
}

fn guards(object: Address, length: usize) -> impl Iterator<Item = Address> {
    [-(GUARD_BYTES as i64), length as i64].into_iter().filter_map(move |it| object.plus(it))
}

/// The bits of each byte that are defined.
pub fn mask(data: &Data) -> Vec<u8> {
    let mut mask: Vec<_> = data.free.iter().map(|it| !it).collect();
    mask.resize(data.bytes.len(), 0xff);
    let pointers = data.pointers.iter().flat_map(|it| it.at..it.at + u32::from(it.size));
    for at in data.poison.iter().copied().chain(pointers) {
        mask.get_mut(at as usize).into_iter().for_each(|it| *it = 0);
    }
    mask
}

pub fn object_name(input: &Input, index: usize) -> String {
    let global = input.objects[index].global.as_ref();
    global.map_or_else(|| format!("object{}", index + 1), |name| format!("@{name}"))
}
