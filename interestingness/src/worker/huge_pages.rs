//! The worker's side of `huge_pages.c`.

use std::sync::LazyLock;

use crate::protocol::Watch;

const SETTING: &str = "/sys/kernel/mm/transparent_hugepage/enabled";

unsafe extern "C" {
    fn llwhittle_move_busy_code();
    fn llwhittle_note_busy_code();
}

pub(super) fn are_allowed(watch: &Watch) -> bool {
    static EXIST: LazyLock<bool> =
        LazyLock::new(|| std::fs::read_to_string(SETTING).is_ok_and(|it| !it.contains("[never]")));
    *EXIST && watch.has_memory_to_spare()
}

pub(crate) fn before_fork(watch: &Watch) {
    if are_allowed(watch) {
        // SAFETY: a worker has one thread, and its code is replaced with the same bytes.
        unsafe { llwhittle_move_busy_code() }
    }
}

pub(crate) fn before_child_exits() {
    // SAFETY: it writes only to a mapping of its own, and a worker has one child at a time.
    unsafe { llwhittle_note_busy_code() }
}
