//! Reads a recording, and turns each address in it into a place within an object.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use ir::{Bytes, InstructionId, ItemKind, Module, Symbol, Type};

use super::instrument::Site;

/// Memory that a library allocated. Its offsets are addresses.
pub const STRAY: usize = 0;
/// Smaller numbers are no addresses in a position-independent program.
const LOWEST_ADDRESS: u64 = 1 << 32;
/// A number is taken for an address if the program touches memory within the same 64 KiB.
const REGION_BITS: u32 = 16;

/// These are as in `recorder.c`.
const HEADER: u64 = 2 << 20;
const CAPACITY: u64 = 64 << 20;
const CUT: u32 = u32::MAX;
const HAS_BYTES: u64 = 1 << 32;
const IS_NEW: u64 = 2 << 32;
/// So many calls of a function count as its first.
const FIRST_CALLS: usize = 256;

/// The calls of a function that are left to replay.
#[derive(Clone, Copy)]
pub struct Calls {
    pub function: Symbol,
    list: usize,
    from: usize,
}

pub struct Trace {
    pub events: Vec<Event>,
    pub objects: Vec<Object>,
    /// For each function that ran, the index of each of its `Enter` events: those of its first
    /// calls and of those that do something new, and then the others.
    pub entries: BTreeMap<Symbol, [Vec<usize>; 2]>,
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
    is_new: bool,
}

enum Frame {
    /// With the addresses of its variables, and its `Enter` event.
    Function(Symbol, Vec<u64>, usize),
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
    /// Whether both may be in one object.
    pub fn is_near(self, other: Place) -> bool {
        self.object == other.object
            && (self.object != STRAY || self.offset.abs_diff(other.offset) >> REGION_BITS == 0)
    }

    pub fn plus(self, bytes: u64) -> Place {
        Place { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

impl Calls {
    /// `None` if it did not run.
    pub fn of(trace: &Trace, function: Symbol) -> Option<Self> {
        Self { function, list: 0, from: 0 }.after(trace, 0)
    }

    /// Those that are left once all before the event `end` are done.
    pub fn after(self, trace: &Trace, end: usize) -> Option<Self> {
        let lists = [Self { from: end, ..self }, Self { list: self.list + 1, from: 0, ..self }];
        lists.into_iter().find(|it| it.entry(trace, 0).is_some())
    }

    /// The `Enter` event of the first, at event `from` or later.
    pub fn entry(self, trace: &Trace, from: usize) -> Option<usize> {
        let entries = trace.entries.get(&self.function)?.get(self.list)?;
        entries.get(entries.partition_point(|at| *at < from.max(self.from))).copied()
    }
}

/// What each thread has recorded in the file, and whether anything was left out.
pub fn slots(path: &Path) -> io::Result<(Vec<Bytes>, bool)> {
    let file = File::open(path)?;
    let word = |at: u64| {
        let mut bytes = [0; 8];
        file.read_exact_at(&mut bytes, at).map_or(0, |()| u64::from_le_bytes(bytes))
    };
    let (mut slots, mut room) = (Vec::new(), 2 * CAPACITY);
    let count = word(0).min(file.metadata()?.len() / CAPACITY);
    for start in (0..count).map(|slot| HEADER + slot * CAPACITY) {
        let mut bytes = vec![0; word(start).min(CAPACITY).min(room) as usize];
        file.read_exact_at(&mut bytes, start)?;
        room -= bytes.len() as u64;
        slots.push(bytes.into());
    }
    Ok((slots, word(8) != 0))
}

/// The threads follow one another, and have no object in common but the globals.
pub fn read(module: &Module, sites: &[Site], slots: &[Bytes]) -> Trace {
    let touched =
        slots.iter().flat_map(|it| records(sites, it)).map(|it| it.address >> REGION_BITS);
    let stray = Object { owner: Owner::Heap, address: 0, size: 0, born: 0 };
    let trace = Trace { events: Vec::new(), objects: vec![stray], entries: BTreeMap::new() };
    let (live, stack, mut new) = <(_, _, HashSet<usize>)>::default();
    let mut reader =
        Reader { module, trace, live, regions: touched.collect(), stack, skips_value: false };
    for slot in slots {
        for record in records(sites, slot) {
            let entries = reader.stack.iter().rev().filter_map(|frame| match frame {
                Frame::Function(.., entry) => Some(*entry),
                Frame::Call { .. } => None,
            });
            if record.is_new {
                new.extend(entries);
            }
            let event = reader.event(record);
            reader.trace.events.extend(event);
        }
        reader.trace.events.push(Event::Unwind);
        (reader.live, reader.stack) = Default::default();
    }
    for lists in reader.trace.entries.values_mut() {
        let first_late = lists[1].get(FIRST_CALLS).copied().unwrap_or(usize::MAX);
        *lists = <(Vec<_>, _)>::into(
            lists[1].iter().partition(|at| **at < first_late || new.contains(at)),
        );
    }
    reader.trace
}

fn records<'a>(sites: &'a [Site], recording: &'a Bytes) -> impl Iterator<Item = Record<'a>> {
    let mut at = 8;
    std::iter::from_fn(move || {
        let word = |at: usize| Some(u64::from_le_bytes(*recording.get(at..)?.first_chunk()?));
        let (head, address, size) = (word(at)?, word(at + 8)?, word(at + 16)?);
        let start = at + 24;
        at = start.checked_add(if head & HAS_BYTES == 0 { 0 } else { size as usize })?;
        let bytes = recording.slice_ref(recording.get(start..at)?);
        let site = if head as u32 == CUT { &Site::Cut } else { sites.get(head as u32 as usize)? };
        Some(Record { site, address, size, bytes, is_new: head & IS_NEW != 0 })
    })
}

impl Reader<'_> {
    fn event(&mut self, Record { site, address, size, bytes, .. }: Record) -> Option<Event> {
        let is_outside = matches!(self.stack.last(), Some(Frame::Call { is_outside: true }));
        match site {
            Site::Global(symbol) => self.create(Owner::Global(*symbol), address, size),
            Site::Allocate if address != 0 => self.create(Owner::Heap, address, size),
            Site::Allocate => {}
            Site::Free => _ = self.live.remove(&address),
            Site::Alloca(function, id) => {
                self.create(Owner::Stack(*function, *id), address, size);
                if let Some(Frame::Function(_, variables, _)) = self.stack.last_mut() {
                    variables.push(address);
                }
            }
            Site::Enter(function) => {
                let entry = self.trace.events.len();
                self.trace.entries.entry(*function).or_default()[1].push(entry);
                self.stack.push(Frame::Function(*function, Vec::new(), entry));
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
                while !matches!(self.stack.last()?, Frame::Function(it, ..) if it == function) {
                    self.pop();
                }
                return Some(Event::Unwind);
            }
            Site::Cut => {
                while !self.stack.is_empty() {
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
        if let Some(Frame::Function(_, variables, _)) = self.stack.pop() {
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
