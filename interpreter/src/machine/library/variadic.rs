//! `va_list`, and the other intrinsics that need the running function's frame.
//!
//! Clang expands `va_arg` for the target's ABI. A list that says that all registers are used up
//! sends that code to the arguments in memory, so except on x86-64 those are all that is laid out.

use ir::FloatKind;

use super::save_area::{Offsets, SAVE_AREA_BYTES};
use super::{Entry, Machine};
use crate::halt::{Step, ensure, invalid, undefined, unsupported};
use crate::lane::{Cell, Flaw, Lane, Mark};
use crate::layout::VaList;
use crate::machine::Variadic;
use crate::memory::Access;
use crate::shape::Scalar;

pub(super) fn find(name: &str) -> Option<Entry> {
    Some(match name {
        "llvm.va_start" => ("v:p", |m, a| m.start_list(a[0]).map(|()| Cell::ZERO)),
        "llvm.va_copy" => ("v:pp", |m, a| {
            let size = Cell::known(m.list_form()?.0);
            m.state.copy(a[0], a[1], size, true).map(|()| Cell::ZERO)
        }),
        "llvm.va_end" => ("v:p", |_, _| Ok(Cell::ZERO)),
        "llvm.stacksave" => ("p:", |m, _| {
            Ok(Lane::marked(
                m.state.locals.len() as u64,
                u64::MAX,
                Mark::new(Flaw::Address, m.state.context.site),
            ))
        }),
        "llvm.stackrestore" => ("v:p", |m, a| {
            let (kept, own) = (a[0].bits as usize, m.state.first_local..=m.state.locals.len());
            ensure(a[0].mark.flaw == Flaw::Address && own.contains(&kept), || {
                undefined("`llvm.stackrestore` is given what `llvm.stacksave` did not return")
            })?;
            m.state.free_locals(kept);
            Ok(Cell::ZERO)
        }),
        _ => return None,
    })
}

impl Machine<'_> {
    /// The size of a `va_list`, and where in it the pointer to the next argument is.
    fn list_form(&self) -> Step<(u64, u64)> {
        match self.state.shapes.layout.va_list {
            VaList::X86_64 => Ok((24, 8)),
            VaList::AArch64 => Ok((32, 0)),
            VaList::Pointer => Ok(((self.state.pointer_width() / 8).into(), 0)),
            VaList::Unknown => Err(unsupported("a `va_list` on this target")),
        }
    }

    pub(super) fn long_double(&self) -> Step<(FloatKind, u32)> {
        match self.state.shapes.layout.va_list {
            VaList::X86_64 => Ok((FloatKind::X86Fp80, 80)),
            VaList::AArch64 => Ok((FloatKind::Fp128, 128)),
            _ => Err(unsupported("`long double` on this target")),
        }
    }

    fn argument_alignment(&self, natural: u64) -> u64 {
        if self.state.pointer_width() == 64 { natural.max(8) } else { 4 }
    }

    /// Lays a frame's variadic arguments out in a new local.
    pub(in crate::machine) fn spill(
        &mut self,
        mut registers: Offsets,
        arguments: &[Variadic],
    ) -> Step<Cell> {
        let saves = self.state.shapes.layout.va_list == VaList::X86_64;
        let (mut offsets, mut end) = (Vec::new(), if saves { SAVE_AREA_BYTES } else { 0 });
        for Variadic { shape, byval, .. } in arguments {
            if let Some(offset) =
                (saves && byval.is_none()).then(|| registers.take(shape)).flatten()
            {
                offsets.push(offset);
                continue;
            }
            let (size, alignment) = byval.unwrap_or((shape.size, shape.alignment.required));
            let offset = end.next_multiple_of(self.argument_alignment(alignment));
            offsets.push(offset);
            end = offset + size;
        }
        // The last argument fills its slot, and a struct that it ends is copied with its padding.
        let area =
            self.state.allocate_local(end.next_multiple_of(self.argument_alignment(1)), 128)?;
        self.state.memory.fresh(area).birth = u64::MAX;
        for (argument, offset) in arguments.iter().zip(offsets) {
            let (state, to) = (&mut self.state, area.plus(offset));
            if let Some((size, _)) = argument.byval {
                state.copy(to, argument.cells[0], Cell::known(size), false)?;
            } else {
                let place = state.memory.reach(
                    to,
                    argument.shape.stored,
                    1,
                    Access::Write,
                    &mut state.context,
                )?;
                state.write(place, &argument.shape, &argument.cells)?;
            }
        }
        Ok(area)
    }

    fn start_list(&mut self, list: Cell) -> Step {
        let ((size, offset), frame) = (self.list_form()?, self.frames.last().ok_or_else(invalid)?);
        let (mut area, registers) = (frame.spilled, frame.registers);
        ensure(area != Cell::ZERO, invalid)?;
        self.state.fill(list, Cell::ZERO, Cell::known(size))?;
        if self.state.shapes.layout.va_list == VaList::X86_64 {
            self.state.write_word(list, 64, Cell::known(registers.word()))?;
            self.state.write_word(list.plus(16), 64, area)?;
            area = area.plus(SAVE_AREA_BYTES);
        }
        self.state.write_word(list.plus(offset), self.state.pointer_width(), area)
    }

    /// `va_arg`.
    pub(in crate::machine) fn next_in_list(
        &mut self,
        list: Cell,
        wanted: Scalar,
    ) -> Step<Vec<Cell>> {
        let (width, field) = (self.state.pointer_width(), list.plus(self.list_form()?.1));
        if self.state.shapes.layout.va_list == VaList::X86_64 {
            let word = self.state.read_word(list, 64)?;
            let mut registers = Offsets::from_word(self.state.context.observe(&word, "`va_arg`")?);
            if let Some(offset) = registers.take(&self.state.shapes.single(wanted)) {
                self.state.write_word(list, 64, Cell::known(registers.word()))?;
                let saved = self.state.read_word(list.plus(16), 64)?.plus(offset);
                return self.read_argument(saved, wanted);
            }
        }
        let mut next = self.state.read_word(field, width)?;
        let cells = self.next_at(&mut next, wanted)?;
        self.state.write_word(field, width, next).map(|()| cells)
    }

    /// Where a `va_list` is a pointer, the library is given its value and not its address.
    pub(super) fn next_in_argument(&mut self, list: &mut Cell, wanted: Scalar) -> Step<Vec<Cell>> {
        match self.state.shapes.layout.va_list {
            VaList::Pointer => self.next_at(list, wanted),
            _ => self.next_in_list(*list, wanted),
        }
    }

    fn next_at(&mut self, next: &mut Cell, wanted: Scalar) -> Step<Vec<Cell>> {
        let shape = self.state.shapes.single(wanted);
        let at =
            next.plus(next.bits.wrapping_neg() % self.argument_alignment(shape.alignment.required));
        *next = at.plus(shape.size.next_multiple_of(self.argument_alignment(1)));
        self.read_argument(at, wanted)
    }

    fn read_argument(&mut self, at: Cell, wanted: Scalar) -> Step<Vec<Cell>> {
        let (shape, mut cells) = (self.state.shapes.single(wanted), Vec::new());
        let place =
            self.state.memory.reach(at, shape.stored, 1, Access::Read, &mut self.state.context)?;
        self.state.read(place, &shape, &mut cells);
        Ok(cells)
    }
}
