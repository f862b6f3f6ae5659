//! `malloc`, C++'s `new` and Rust's allocator. No allocation fails: one too large ends the run.

use ir::{ItemKind, Space, Symbol};

use super::{Entry, Machine};
use crate::ending::Limit;
use crate::halt::{Step, ensure, over, undefined, unsupported};
use crate::lane::Cell;
use crate::memory::Allocator::{self, Malloc, New, NewArray, Outside, Rust};
use crate::memory::{Access, Kind};
use crate::table::Category;

const REPLACEABLE: [&str; 6] = ["_Znwm", "_Znwj", "_Znam", "_Znaj", "_ZdlPv", "_ZdaPv"];

pub(super) fn find(name: &str) -> Option<Entry> {
    Some(match name {
        "malloc" => ("p:z", |m, a| m.allocate(Malloc, a[0].bits, 0)),
        "calloc" => {
            ("p:zz", |m, a| m.allocate_zeroed(Malloc, a[0].bits.saturating_mul(a[1].bits), 0))
        }
        "aligned_alloc" | "memalign" => ("p:zz", |m, a| {
            check_alignment(a[0].bits, 1)?;
            m.allocate(Malloc, a[1].bits, a[0].bits)
        }),
        "posix_memalign" => ("i:pzz", |m, a| {
            check_alignment(a[1].bits, (m.state.pointer_width() / 8).into())?;
            let pointer = m.allocate(Malloc, a[2].bits, a[1].bits)?;
            m.state.write_word(a[0], m.state.pointer_width(), pointer).map(|()| Cell::ZERO)
        }),
        "realloc" => ("p:pz", |m, a| {
            if a[1].bits == 0 {
                m.state
                    .context
                    .choose("what `realloc` does with a size of zero is left unspecified")?;
            }
            m.reallocate(Malloc, a[0], None, a[1].bits, 0)
        }),
        "free" => ("v:p", |m, a| m.release(Malloc, a[0], None)),
        "_Znwm" | "_Znwj" => ("p:z", |m, a| m.allocate(New, a[0].bits, 0)),
        "_Znam" | "_Znaj" => ("p:z", |m, a| m.allocate(NewArray, a[0].bits, 0)),
        "_ZnwmRKSt9nothrow_t" => ("p:zp", |m, a| m.allocate(New, a[0].bits, 0)),
        "_ZnamRKSt9nothrow_t" => ("p:zp", |m, a| m.allocate(NewArray, a[0].bits, 0)),
        "_ZnwmSt11align_val_t" => ("p:zz", |m, a| m.allocate(New, a[0].bits, a[1].bits)),
        "_ZdlPv" => ("v:p", |m, a| m.release(New, a[0], None)),
        "_ZdaPv" => ("v:p", |m, a| m.release(NewArray, a[0], None)),
        "_ZdlPvm" | "_ZdlPvj" => ("v:pz", |m, a| m.release(New, a[0], Some(a[1].bits))),
        "_ZdaPvm" | "_ZdaPvj" => ("v:pz", |m, a| m.release(NewArray, a[0], Some(a[1].bits))),
        "_ZdlPvSt11align_val_t" => ("v:pz", |m, a| m.release(New, a[0], None)),
        "_ZdlPvmSt11align_val_t" => ("v:pzz", |m, a| m.release(New, a[0], Some(a[1].bits))),
        "__rust_alloc" => ("p:zz", |m, a| m.allocate(Rust, a[0].bits, a[1].bits)),
        "__rust_alloc_zeroed" => ("p:zz", |m, a| m.allocate_zeroed(Rust, a[0].bits, a[1].bits)),
        "__rust_realloc" => {
            ("p:pzzz", |m, a| m.reallocate(Rust, a[0], Some(a[1].bits), a[3].bits, a[2].bits))
        }
        "__rust_dealloc" => ("v:pzz", |m, a| m.release(Rust, a[0], Some(a[1].bits))),
        "__rust_no_alloc_shim_is_unstable_v2" => ("v:", |_, _| Ok(Cell::ZERO)),
        _ => return None,
    })
}

/// C lets such a call fail, and libraries differ in whether it does.
fn check_alignment(alignment: u64, least: u64) -> Step {
    ensure(alignment.is_power_of_two() && alignment >= least, || {
        unsupported("an alignment that the allocator may refuse")
    })
}

impl Machine<'_> {
    /// An alignment of zero is that of `malloc`.
    pub(super) fn allocate(
        &mut self,
        allocator: Allocator,
        size: u64,
        alignment: u64,
    ) -> Step<Cell> {
        self.check_not_replaced(allocator)?;
        ensure(alignment == 0 || alignment.is_power_of_two(), || {
            undefined("an alignment is not a power of two")
        })?;
        ensure(alignment < self.state.context.limits.memory, || over(Limit::Memory))?;
        let alignment = alignment.max(u64::from(self.state.pointer_width() / 4));
        self.state.memory.allocate(Kind::Heap(allocator), size, alignment, &mut self.state.context)
    }

    /// The library's forms of `new` and `delete` call the plainer ones that a program may define.
    fn check_not_replaced(&self, allocator: Allocator) -> Step {
        let is_defined = |name: &&str| {
            let item = self.state.module.item(Symbol::named(Space::Global, name.as_bytes()));
            item.is_some_and(|it| it.kind == ItemKind::Definition)
        };
        ensure(!matches!(allocator, New | NewArray) || !REPLACEABLE.iter().any(is_defined), || {
            unsupported("the library's `new` or `delete` beside the program's own")
        })
    }

    fn allocate_zeroed(&mut self, allocator: Allocator, size: u64, alignment: u64) -> Step<Cell> {
        let pointer = self.allocate(allocator, size, alignment)?;
        self.state.memory.fresh(pointer).fill(
            0,
            size as usize,
            Cell::ZERO,
            &mut self.state.context,
        )?;
        Ok(pointer)
    }

    pub(super) fn reallocate(
        &mut self,
        allocator: Allocator,
        old: Cell,
        old_size: Option<u64>,
        size: u64,
        alignment: u64,
    ) -> Step<Cell> {
        let new = self.allocate(allocator, size, alignment)?;
        if old != Cell::ZERO {
            let slot = self.state.memory.find(old, "`realloc`", &mut self.state.context)?;
            let kept = self.state.memory.objects[slot].size().min(size);
            self.state.copy(new, old, Cell::known(kept), false)?;
        }
        self.release(allocator, old, old_size).map(|_| new)
    }

    pub(super) fn release(
        &mut self,
        allocator: Allocator,
        pointer: Cell,
        size: Option<u64>,
    ) -> Step<Cell> {
        if pointer == Cell::ZERO {
            return Ok(Cell::ZERO);
        }
        self.check_not_replaced(allocator)?;
        let (memory, context) = (&mut self.state.memory, &mut self.state.context);
        let slot = memory.find(pointer, "freeing memory", context)?;
        let object = &memory.objects[slot];
        ensure(
            matches!(object.kind, Kind::Heap(own) if own == allocator || own == Outside)
                && object.address == pointer.bits,
            || undefined("a pointer is freed that the matching allocator did not return"),
        )?;
        ensure(size.is_none_or(|size| size == object.size() || object.watch.is_some()), || {
            undefined("memory is freed with the wrong size")
        })?;
        // To a `noalias` or `readonly` parameter, freeing is writing.
        let size = object.size();
        memory.reach(pointer, size, 1, Access::Write, context)?;
        memory.free(slot, context);
        if context.is_alone {
            context.leave_undecided(Category::FunctionAttribute, "nofree");
            context.leave_undecided(Category::ParameterAttribute, "nofree");
        }
        Ok(Cell::ZERO)
    }
}
