//! Works out what the rest of the program did for some calls of one function.
//!
//! The function and what it calls in the module are inside; its callers and the libraries are
//! outside. When the inside reads a byte that it did not leave there, the outside wrote it, and
//! must do so again on its last external call.

use std::collections::{BTreeMap, BTreeSet};

use ir::{InstructionId, Module, Symbol, Type};

use super::trace::{Calls, Data, Event, Owner, Place, STRAY, Trace};
use crate::bugs::wrong_code::code::BYTE;

/// A window ends after the external call that takes it past this many stores, prints and calls.
const MOST_ACTIONS: usize = 600;
/// Or past this many events, so that each candidate is quick to interpret.
const MOST_EVENTS: usize = 100_000;
/// When one external call could print more values, it prints a sample.
const MOST_PRINTS: usize = 512;

#[derive(Clone, Default)]
pub struct CallWindow {
    /// The first is the start of `main`.
    pub externals: Vec<ExternalCall>,
    /// The functions that run.
    pub functions: BTreeSet<Symbol>,
    /// What the outside's memory holds at the start.
    pub initial: BTreeMap<Place, u8>,
    /// The stack variables of the inside.
    pub inner: BTreeSet<usize>,
    /// The stretches of stray memory that are touched: each start and its length.
    pub strays: BTreeMap<u64, u64>,
    /// Whether an external call returns a pointer into what it was given.
    pub hands_back: bool,
    /// The index of the first event after the call window.
    pub end: usize,
}

/// The outside has control: it prints, stores and goes on.
#[derive(Clone, Default)]
pub struct ExternalCall {
    /// The call that it stands in for, or `None` in `main`.
    pub call: Option<(Symbol, InstructionId)>,
    pub prints: Vec<(Place, Type)>,
    pub bytes: BTreeMap<Place, u8>,
    pub pointers: BTreeMap<Place, Place>,
    pub next: Next,
}

#[derive(Clone, Default)]
pub enum Next {
    Call(Vec<Data>),
    Return(Option<Data>),
    #[default]
    Exit,
}

#[derive(Clone)]
enum Cell {
    Number(Type, u64),
    Pointer(Place),
}

struct WindowBuilder<'a> {
    module: &'a Module,
    trace: &'a Trace,
    window: CallWindow,
    /// The bytes that the inside has written or read.
    known: BTreeMap<Place, u8>,
    cells: BTreeMap<Place, Cell>,
    unprinted: BTreeSet<Place>,
    /// The stack variables of the inside that the outside can reach.
    exposed: BTreeSet<usize>,
    /// The events at which the call of the function, and the last external call, began.
    call_start: usize,
    external_start: usize,
    actions: usize,
}

/// Whether the first of `calls` alone fills a call window.
pub fn is_long(trace: &Trace, calls: Calls) -> bool {
    let entry = calls.entry(trace, 0);
    let (events, mut depth) = (entry.map_or(&[][..], |at| &trace.events[at..]), 0);
    let has_returned = |event: &Event| {
        depth +=
            i32::from(matches!(event, Event::Enter(..))) - i32::from(matches!(event, Event::Leave));
        depth == 0
    };
    events.len() > MOST_EVENTS && !events[..MOST_EVENTS].iter().any(has_returned)
}

/// As many of `calls` as fit.
pub fn window(module: &Module, trace: &Trace, calls: Calls) -> Option<CallWindow> {
    let next_entry = |from: usize| calls.entry(trace, from);
    let first = next_entry(0)?;
    let (known, cells, unprinted, exposed) = Default::default();
    let window = CallWindow {
        externals: vec![ExternalCall::default()],
        end: first,
        ..CallWindow::default()
    };
    let (call_start, external_start, actions) = (first, first, 0);
    let mut builder = WindowBuilder {
        module,
        trace,
        window,
        known,
        cells,
        unprinted,
        exposed,
        call_start,
        external_start,
        actions,
    };
    let mut events = 0;
    while let Some(entry) = next_entry(builder.window.end)
        && builder.actions < MOST_ACTIONS
        && events < MOST_EVENTS
        && builder.follow(entry).is_some()
    {
        events += builder.window.end - entry;
    }
    Some(builder.window)
}

impl<'a> WindowBuilder<'a> {
    /// Follows one call of the function. `None` if the call window has to end within it.
    fn follow(&mut self, entry: usize) -> Option<()> {
        (self.call_start, self.external_start, self.window.end) = (entry, entry, entry);
        let (trace, mut depth) = (self.trace, 0);
        loop {
            let at = self.window.end;
            match self.advance()? {
                Event::Enter(function, arguments) => {
                    self.window.functions.insert(*function);
                    if depth == 0 {
                        arguments.iter().for_each(|data| self.note_pointers(data));
                        self.window.externals.last_mut()?.next = Next::Call(arguments.clone());
                    }
                    depth += 1;
                }
                Event::Leave if depth == 1 => {
                    self.start_turn(None, &[]);
                    return Some(());
                }
                Event::Leave => depth -= 1,
                Event::StartLifetime(object) if self.is_inner(*object) => {
                    self.forget(Place { object: *object, offset: 0 }, trace.objects[*object].size);
                    self.exposed.remove(object);
                }
                Event::StartLifetime(_) => {}
                Event::Read(place, data) => self.read(*place, data),
                Event::Write(place, data, ty) => self.write(*place, data, ty.as_ref()),
                Event::Copy(to) => {
                    if let Event::Read(from, data) = &trace.events[at - 1] {
                        self.copy(*from, *to, data.bytes.len() as u64);
                    }
                }
                Event::Call(call, pointers) => {
                    self.start_turn(Some(*call), pointers);
                    // One long call gets more room than many short ones.
                    (self.actions < 8 * MOST_ACTIONS).then_some(())?;
                    let result = self.skip_call()?;
                    result.iter().for_each(|data| self.note_pointers(data));
                    let mut results = result.iter().flat_map(|data| &data.pointers);
                    self.window.hands_back |=
                        results.any(|(_, result)| pointers.iter().any(|it| it.is_near(*result)));
                    self.window.externals.last_mut()?.next = Next::Return(result);
                }
                Event::Return(_) | Event::Unwind => return None,
            }
        }
    }

    /// Passes over a call of the outside and whatever that calls back, and gives its result.
    fn skip_call(&mut self) -> Option<Option<Data>> {
        let mut depth = 0;
        loop {
            match self.advance()? {
                Event::Call(..) => depth += 1,
                Event::Return(result) if depth == 0 => return Some(result.clone()),
                Event::Return(_) => depth -= 1,
                Event::Unwind => return None,
                _ => {}
            }
        }
    }

    /// Prints what the inside has written where the outside could see it.
    fn start_turn(&mut self, call: Option<(Symbol, InstructionId)>, pointers: &[Place]) {
        let (mut pending, mut reached) = (pointers.to_vec(), BTreeSet::new());
        while let Some(Place { object, .. }) = pending.pop() {
            if self.is_inner(object) && reached.insert(object) {
                let start = Place { object, offset: 0 };
                let cells = self.cells.range(start..start.plus(self.trace.objects[object].size));
                pending.extend(cells.filter_map(|(_, cell)| match cell {
                    Cell::Pointer(target) => Some(*target),
                    Cell::Number(..) => None,
                }));
            }
        }
        let (seen, unseen): (BTreeSet<_>, _) = (std::mem::take(&mut self.unprinted).into_iter())
            .partition(|it| !self.is_inner(it.object) || reached.contains(&it.object));
        if call.is_some() {
            self.unprinted = unseen;
        }
        self.window.inner.extend(&reached);
        self.exposed.extend(reached);
        // An odd stride meets every lane of a vector, and a loop's last rounds are often special.
        let (stride, tail) = ((seen.len() / MOST_PRINTS) | 1, seen.len().saturating_sub(64));
        let sample = seen.iter().enumerate().filter(|(at, _)| at % stride == 0 || *at >= tail);
        let prints = sample.filter_map(|(_, place)| match self.cells.get(place)? {
            Cell::Number(ty, _) => Some((*place, ty.clone())),
            Cell::Pointer(_) => None,
        });
        let prints: Vec<_> = prints.collect();
        self.actions += 1 + prints.len();
        self.external_start = self.window.end;
        self.window.externals.push(ExternalCall { call, prints, ..ExternalCall::default() });
    }

    fn read(&mut self, place: Place, data: &Data) {
        let object = &self.trace.objects[place.object];
        let (is_inner, is_global) =
            (self.is_inner(place.object), matches!(object.owner, Owner::Global(_)));
        let is_constant = match object.owner {
            Owner::Global(symbol) => self
                .module
                .item(symbol)
                .map(|it| it.statement())
                .is_some_and(|it| it.keyword() == b"constant" && !it.operands.is_empty()),
            _ => false,
        };
        self.touch(place, data.bytes.len() as u64);
        // The same address may now be that of another object, which in a replay lies elsewhere.
        for (offset, target) in data.pointers.iter().filter(|_| !is_inner) {
            let at = place.plus(*offset);
            if matches!(self.cells.get(&at), Some(Cell::Pointer(old)) if old != target) {
                self.forget(at, 8);
            }
            self.cells.insert(at, Cell::Pointer(*target));
        }
        for (offset, byte) in (0..).zip(&data.bytes) {
            let (at, known) = (place.plus(offset), self.known.get(&place.plus(offset)));
            let is_uninitialised = known.is_none() && !self.exposed.contains(&place.object);
            if known == Some(byte)
                || is_inner && (is_uninitialised || object.born >= self.external_start)
            {
                continue;
            }
            let is_first = self.known.insert(at, *byte).is_none();
            let pointer =
                data.pointers.iter().find(|(start, _)| (*start..start + 8).contains(&offset));
            if is_constant {
                continue;
            }
            if let Some((_, target)) = pointer {
                self.note(*target);
            }
            self.note(at);
            let Some(external) = self.window.externals.last_mut() else { return };
            match pointer {
                Some((start, target)) => {
                    let is_new = external.pointers.insert(place.plus(*start), *target).is_none();
                    self.actions += usize::from(is_new);
                }
                None if is_first && !is_inner && !is_global => {
                    _ = self.window.initial.insert(at, *byte)
                }
                None => _ = external.bytes.insert(at, *byte),
            }
        }
    }

    fn write(&mut self, place: Place, data: &Data, ty: Option<&Type>) {
        let size = data.bytes.len() as u64;
        self.touch(place, size);
        self.forget(place, size);
        self.known.extend((0..).map(|offset| place.plus(offset)).zip(data.bytes.iter().copied()));
        let lane = ty.map_or(&BYTE, Type::scalar);
        if !data.pointers.is_empty() {
            let pointer = |(at, target): &(u64, Place)| (place.plus(*at), Cell::Pointer(*target));
            self.cells.extend(data.pointers.iter().map(pointer));
        } else if let Some(bits) = lane.bits().filter(|bits| bits % 8 == 0 && !lane.is_pointer()) {
            for offset in (0..size).step_by(bits as usize / 8) {
                self.set(place.plus(offset), Cell::Number(lane.clone(), bits / 8));
            }
        }
    }

    fn copy(&mut self, from: Place, to: Place, size: u64) {
        let moved = |at: &Place| to.plus(at.offset - from.offset);
        let source = from..from.plus(size);
        let known: Vec<_> =
            self.known.range(source.clone()).map(|(at, it)| (moved(at), *it)).collect();
        let cells: BTreeMap<_, _> =
            self.cells.range(source).map(|(at, it)| (moved(at), it.clone())).collect();
        self.touch(to, size);
        self.forget(to, size);
        let mut covered = to;
        for (at, byte) in known {
            self.known.insert(at, byte);
            if at >= covered {
                let cell = cells.get(&at).filter(|it| at.plus(it.size()) <= to.plus(size));
                let cell = cell.cloned().unwrap_or(Cell::Number(BYTE, 1));
                covered = at.plus(cell.size());
                self.set(at, cell);
            }
        }
    }

    fn set(&mut self, place: Place, cell: Cell) {
        self.cells.insert(place, cell);
        self.unprinted.insert(place);
    }

    fn forget(&mut self, place: Place, size: u64) {
        self.known.extract_if(place..place.plus(size), |_, _| true).for_each(drop);
        self.cells.extract_if(place..place.plus(size), |_, _| true).for_each(drop);
    }

    fn note_pointers(&mut self, data: &Data) {
        data.pointers.iter().for_each(|(_, target)| self.note(*target));
    }

    /// The outside will need the address of this place.
    fn note(&mut self, place: Place) {
        self.touch(place, 0);
        if self.is_inner(place.object) {
            self.window.inner.insert(place.object);
        }
    }

    fn touch(&mut self, place: Place, size: u64) {
        if place.object == STRAY {
            let length = self.window.strays.entry(place.offset).or_default();
            *length = size.max(*length);
        }
    }

    fn is_inner(&self, object: usize) -> bool {
        let object = &self.trace.objects[object];
        matches!(object.owner, Owner::Stack(..)) && object.born > self.call_start
    }

    fn advance(&mut self) -> Option<&'a Event> {
        self.window.end += 1;
        self.trace.events.get(self.window.end - 1)
    }
}

impl Cell {
    fn size(&self) -> u64 {
        match self {
            Cell::Number(_, size) => *size,
            Cell::Pointer(_) => 8,
        }
    }
}
