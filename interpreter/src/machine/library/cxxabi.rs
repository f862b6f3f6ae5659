//! The entry points of the C++ runtime that throw and catch.

use super::{Entry, Machine};
use crate::halt::{Step, aborted, ensure, undefined, unsupported};
use crate::lane::Cell;
use crate::machine::exception::{Class, Exception};
use crate::memory::Allocator;

/// Handlers are rarely nested, and each use of an exception searches the live ones.
const MOST_LIVE: usize = 64;

pub(super) fn find(name: &str) -> Option<Entry> {
    Some(match name {
        "__cxa_allocate_exception" => {
            ("p:z", |m, a| m.allocate(Allocator::Exception, a[0].bits, 16))
        }
        "__cxa_free_exception" => ("v:p", |m, a| m.release(Allocator::Exception, a[0], None)),
        "__cxa_throw" => ("v:ppp", |m, a| m.throw(a[0], Class::Given(a[1]), a[2])),
        "__cxa_rethrow" => ("v:", |m, _| {
            let object =
                *m.exceptions.caught.last().ok_or_else(|| aborted("`throw;` outside a handler"))?;
            m.exceptions.find(object)?.is_in_flight = true;
            Err(m.resume(object))
        }),
        "__cxa_get_exception_ptr" => ("p:p", |m, a| Ok(m.exceptions.find(a[0])?.object)),
        "__cxa_begin_catch" => ("p:p", |m, a| {
            ensure(m.exceptions.caught.len() < MOST_LIVE, || {
                unsupported("so many handlers at once")
            })?;
            let exception = m.exceptions.find(a[0])?;
            exception.is_in_flight = false;
            let object = exception.object;
            m.exceptions.caught.push(object);
            Ok(object)
        }),
        "__cxa_end_catch" => ("v:", |m, _| m.end_catch()),
        "_ZNSt9exceptionD1Ev" | "_ZNSt9exceptionD2Ev" => ("v:p", |_, _| Ok(Cell::ZERO)),
        "llvm.eh.typeid.for" => ("i:p", |m, a| Ok(m.selector(a[0]))),
        _ => return None,
    })
}

impl Machine<'_> {
    pub(super) fn throw(&mut self, object: Cell, class: Class, destructor: Cell) -> Step<Cell> {
        ensure(self.exceptions.live.len() < MOST_LIVE, || {
            unsupported("so many exceptions at once")
        })?;
        self.exceptions.live.push(Exception { object, class, destructor, is_in_flight: true });
        Err(self.resume(object))
    }

    fn end_catch(&mut self) -> Step<Cell> {
        let object = self
            .exceptions
            .caught
            .pop()
            .ok_or_else(|| undefined("`__cxa_end_catch` outside a handler"))?;
        let exception = *self.exceptions.find(object)?;
        if exception.is_in_flight || self.exceptions.caught.contains(&object) {
            return Ok(Cell::ZERO);
        }
        self.exceptions.live.retain(|it| it.object != object);
        if exception.destructor != Cell::ZERO {
            self.call_back(exception.destructor, "v:p", &[object])?;
        }
        self.release(Allocator::Exception, object, None)
    }
}
