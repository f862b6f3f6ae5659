//! The title of a failure in clang's front end: `[clang][Sema] crash in Sema::CheckTemplateIdType`.

use interestingness::{Failure, Kind};

/// The tags and what went wrong. `None` unless clang itself is at fault.
pub fn headline(failure: &Failure, is_clangs: bool) -> Option<String> {
    let part = match &failure.front_end {
        Some(it) => &*it.part,
        None if is_clangs && failure.kind == Kind::BrokenIr => {
            return Some("[clang][CodeGen] broken IR from the front end".into());
        }
        None => return None,
    };
    let what = match failure.kind {
        Kind::Hang | Kind::Slow => "hang",
        Kind::OutOfMemory => "out of memory",
        _ => "crash",
    };
    let function = failure.clang_function().map(|it| it.trim_start_matches("clang::"));
    let function = function.map(|it| it.trim_start_matches("CodeGen::"));
    Some(format!("[clang][{part}] {what} in {}", function.unwrap_or("the front end")))
}
