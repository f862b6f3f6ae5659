//! The fixture's own promise: no test waits for ever.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::time::{Duration, Instant};

use crate::common::{TimeLimit, assert_contains};

#[test]
fn a_command_that_hangs_is_killed_with_all_that_it_started() {
    let (limit, started) = (TimeLimit::of(Duration::from_secs(1)), Instant::now());
    // Each holds the pipe: an orphan in its own session, and a child with no environment.
    let script = "(setsid sleep 100 &); env -i sleep 101; :";
    let output = limit.watch(Command::new("sh").args(["-c", script])).output().unwrap();
    assert!(!output.status.success() && started.elapsed() < Duration::from_secs(90));
    let panic = catch_unwind(AssertUnwindSafe(|| drop(limit))).unwrap_err();
    assert_contains(panic.downcast_ref::<String>().unwrap(), "time limit: killed these after 1s");
}
