//! Reads a recording, and turns each address in it into a place within an object.

use std::collections::{BTreeMap, HashSet};

use ir::{Bytes, InstructionId, ItemKind, Module, Symbol, Type};

use super::instrument::Site;

/// Memory that a library allocated. Its offsets are addresses.
pub const STRAY: usize = 0;
/// Smaller numbers are no addresses in a position-independent program.
const LOWEST_ADDRESS: u64 = 1 << 32;
/// A number is taken for an address if the program touches memory within the same 64 KiB.
const REGION_BITS: u32 = 16;

pub struct Trace {
    pub events: Vec<Event>,
    pub objects: Vec<Object>,
    /// For each function that ran, the index of each of its `Enter` events.
    pub entries: BTreeMap<Symbol, Vec<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub object: usize,
    pub offset: u64,
}

pub struct Object {
    pub owner: Owner,
    pub address: u64,
    pub size: u64,
    /// How many events came before it.
    pub born: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Global(Symbol),
    Stack(Symbol, InstructionId),
    Heap,
}

#[derive(Clone, Default)]
pub struct Data {
    pub bytes: Bytes,
    /// The addresses among the bytes, by offset.
    pub pointers: Vec<(u64, Place)>,
}

pub enum Event {
    Enter(Symbol, Vec<Data>),
    Leave,
    StartLifetime(usize),
    Read(Place, Data),
    Write(Place, Data, Option<Type>),
    /// Writes what the event before it read.
    Copy(Place),
    /// A call that leaves the module, with the pointers that it is given.
    Call((Symbol, InstructionId), Vec<Place>),
    Return(Option<Data>),
    Unwind,
}

struct Record<'a> {
    site: &'a Site,
    address: u64,
    size: u64,
    bytes: Bytes,
}

enum Frame {
    /// With the addresses of its variables.
    Function(Symbol, Vec<u64>),
    Call {
        is_outside: bool,
    },
}

struct Reader<'a> {
    module: &'a Module,
    trace: Trace,
    /// The live objects, by address.
    live: BTreeMap<u64, usize>,
    regions: HashSet<u64>,
    stack: Vec<Frame>,
    /// The last call that ended was one of the module's own, so its result is not needed.
    skips_value: bool,
}

impl Place {
    pub fn plus(self, bytes: u64) -> Place {
        Place { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

/// `recording` is in the format that `recorder.c` writes.
pub fn read(module: &Module, sites: &[Site], recording: &Bytes) -> Trace {
    let touched = records(sites, recording).map(|record| record.address >> REGION_BITS);
    let stray = Object { owner: Owner::Heap, address: 0, size: 0, born: 0 };
    let trace = Trace { events: Vec::new(), objects: vec![stray], entries: BTreeMap::new() };
    let (live, stack) = Default::default();
    let mut reader =
        Reader { module, trace, live, regions: touched.collect(), stack, skips_value: false };
    for record in records(sites, recording) {
        let event = reader.event(record);
        reader.trace.events.extend(event);
    }
    reader.trace
}

fn records<'a>(sites: &'a [Site], recording: &'a Bytes) -> impl Iterator<Item = Record<'a>> {
    let mut at = 8;
    std::iter::from_fn(move || {
        let word = |at: usize| Some(u64::from_le_bytes(*recording.get(at..)?.first_chunk()?));
        let (head, address, size) = (word(at)?, word(at + 8)?, word(at + 16)?);
        let start = at + 24;
        at = start.checked_add(if head >> 32 == 0 { 0 } else { size as usize })?;
        let bytes = recording.slice_ref(recording.get(start..at)?);
        Some(Record { site: sites.get(head as u32 as usize)?, address, size, bytes })
    })
}

impl Reader<'_> {
    fn event(&mut self, Record { site, address, size, bytes }: Record) -> Option<Event> {
        let is_outside = matches!(self.stack.last(), Some(Frame::Call { is_outside: true }));
        match site {
            Site::Global(symbol) => self.create(Owner::Global(*symbol), address, size),
            Site::Allocate if address != 0 => self.create(Owner::Heap, address, size),
            Site::Allocate => {}
            Site::Free => _ = self.live.remove(&address),
            Site::Alloca(function, id) => {
                self.create(Owner::Stack(*function, *id), address, size);
                if let Some(Frame::Function(_, variables)) = self.stack.last_mut() {
                    variables.push(address);
                }
            }
            Site::Enter(function) => {
                self.trace.entries.entry(*function).or_default().push(self.trace.events.len());
                self.stack.push(Frame::Function(*function, Vec::new()));
                self.skips_value = false;
                return Some(Event::Enter(*function, Vec::new()));
            }
            Site::Value(_) if self.skips_value => {}
            Site::Value(ty) => {
                let data = self.data(0, bytes, Some(ty));
                match self.trace.events.last_mut()? {
                    Event::Enter(_, arguments) => arguments.push(data),
                    Event::Return(result) => *result = Some(data),
                    _ => {}
                }
            }
            Site::Leave => {
                self.pop();
                return Some(Event::Leave);
            }
            Site::Land(function) => {
                while !matches!(self.stack.last()?, Frame::Function(it, _) if it == function) {
                    self.pop();
                }
                return Some(Event::Unwind);
            }
            Site::StartLifetime => return Some(Event::StartLifetime(self.place(address).object)),
            Site::Read(ty) => {
                return Some(Event::Read(
                    self.place(address),
                    self.data(address, bytes, ty.as_ref()),
                ));
            }
            Site::Write(ty) => {
                let data = self.data(address, bytes, ty.as_ref());
                return Some(Event::Write(self.place(address), data, ty.clone()));
            }
            Site::Copy => return Some(Event::Copy(self.place(address))),
            Site::Call(function, id) => {
                let is_outside = match self.trace.objects[self.place(address).object].owner {
                    Owner::Global(callee) => self.module.item(callee)?.kind != ItemKind::Definition,
                    _ => true,
                };
                self.stack.push(Frame::Call { is_outside });
                return is_outside.then(|| Event::Call((*function, *id), Vec::new()));
            }
            Site::Argument => {
                let place = self.place(address);
                if let Event::Call(_, pointers) =
                    self.trace.events.last_mut().filter(|_| is_outside)?
                {
                    pointers.push(place);
                }
            }
            Site::Return => {
                self.pop();
                self.skips_value = !is_outside;
                return is_outside.then_some(Event::Return(None));
            }
        }
        None
    }

    fn pop(&mut self) {
        if let Some(Frame::Function(_, variables)) = self.stack.pop() {
            variables.iter().for_each(|address| _ = self.live.remove(address));
        }
    }

    fn create(&mut self, owner: Owner, address: u64, size: u64) {
        if size == 0 {
            return;
        }
        // Whatever lay here was freed where we could not see it.
        while let Some((&start, &old)) = self.live.range(..address.saturating_add(size)).next_back()
            && start.saturating_add(self.trace.objects[old].size) > address
        {
            self.live.remove(&start);
        }
        self.live.insert(address, self.trace.objects.len());
        self.trace.objects.push(Object { owner, address, size, born: self.trace.events.len() });
    }

    fn place(&self, address: u64) -> Place {
        let before = self.live.range(..=address).next_back();
        (before.map(|(start, object)| Place { object: *object, offset: address - start }))
            .filter(|place| place.offset <= self.trace.objects[place.object].size)
            .unwrap_or(Place { object: STRAY, offset: address })
    }

    fn data(&self, address: u64, bytes: Bytes, ty: Option<&Type>) -> Data {
        let is_pointer = ty.is_some_and(Type::is_pointer);
        let first = if is_pointer { 0 } else { address.wrapping_neg() % 8 };
        let words = bytes.get(first as usize..).unwrap_or_default().as_chunks().0;
        let pointers = (first..).step_by(8).zip(words).filter_map(|(offset, word)| {
            let value = Some(u64::from_le_bytes(*word)).filter(|it| *it >= LOWEST_ADDRESS)?;
            let place = self.place(value);
            (is_pointer || place.object != STRAY || self.regions.contains(&(value >> REGION_BITS)))
                .then_some((offset, place))
        });
        Data { pointers: pointers.collect(), bytes }
    }
}
