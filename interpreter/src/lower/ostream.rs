//! `std::cout` and its kin, as far as the code in libstdc++'s headers looks into them.

use ir::Symbol;

use super::Lowering;
use crate::halt::{Step, ensure, unsupported};
use crate::lane::Cell;
use crate::memory::Kind;
use crate::state::State;

/// Offsets in a stream, whose virtual base `basic_ios` follows its vtable pointer.
const BASE: u64 = 8;
pub(crate) const PRECISION: u64 = BASE + 8;
pub(crate) const WIDTH: u64 = BASE + 16;
pub(crate) const FLAGS: u64 = BASE + 24;
pub(crate) const FILL: u64 = BASE + 224;
const BUFFER: u64 = BASE + 232;
const CTYPE: u64 = BASE + 240;
const SIZE: u64 = BASE + 264;
/// `dec` and `skipws`.
const FIRST_FLAGS: u64 = 0x1002;
/// A `ctype<char>` has a flag that its table for `widen` is ready, and then the table.
const WIDEN: usize = 56;
const CTYPE_SIZE: u64 = 576;

pub(crate) fn is_ostream(name: &str) -> bool {
    matches!(name, "_ZSt4cout" | "_ZSt4cerr" | "_ZSt4clog")
}

impl Lowering<'_, '_> {
    pub(super) fn ostream(&mut self, symbol: Symbol) -> Step<Cell> {
        ensure(self.state.pointer_width() == 64, || unsupported("libstdc++ for this target"))?;
        let State { memory, shapes, context, .. } = &mut *self.state;
        let ctype = memory.allocate(Kind::Library, CTYPE_SIZE, 8, context)?;
        memory.fresh(ctype).write_bytes(WIDEN, &Vec::from_iter([1].into_iter().chain(0..=u8::MAX)));
        // The base's offset lies three words before what a vtable pointer points to.
        let vtable = memory.allocate(Kind::Library, 24, 8, context)?;
        memory.fresh(vtable).write(0, 64, Cell::known(BASE), &shapes.layout, context)?;
        let buffer = Kind::Opaque(symbol, unsupported("the buffer of a stream"));
        let buffer = memory.allocate(buffer, 1, 8, context)?;
        let stream =
            memory.allocate(Kind::Variable { symbol, constant: false }, SIZE, 8, context)?;
        let object = memory.fresh(stream);
        object.write_bytes(0, &[0; SIZE as usize]);
        // The second byte says that the fill character is set.
        object.write_bytes(FILL as usize, &[b' ', 1]);
        let (precision, flags) = (Cell::known(6), Cell::known(FIRST_FLAGS));
        for (offset, width, value) in [
            (0, 64, vtable.plus(24)),
            (PRECISION, 64, precision),
            (FLAGS, 32, flags),
            (BUFFER, 64, buffer),
            (CTYPE, 64, ctype),
        ] {
            object.write(offset as usize, width, value, &shapes.layout, context)?;
        }
        Ok(stream)
    }
}
