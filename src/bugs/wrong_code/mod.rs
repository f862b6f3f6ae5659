//! Wrong code: a program that compiles, and then does something that it should not.
//!
//! The interpreter says what a program must do, or that it is at fault itself (`behaviour`).
//! `build` compiles and runs it, and `miscompile` compares the two. A program that the interpreter
//! cannot run is recorded, and one function of it is replayed (`replay`). `judge` and `guided`
//! give the search its test and the edits that a run suggests.

mod alive;
mod behaviour;
mod build;
mod code;
mod difference;
mod guided;
mod judge;
mod miscompile;
mod replay;
mod runtimes;
mod start;
mod typed;
mod undef;
mod units;
mod yardstick;

pub use alive::{changed_function, pair};
pub use behaviour::Interpreted;
pub use build::{
    Build, Executable, Host, Runner, Unbuilt, WHOLE_OUTPUT, output_name, shell_command,
};
pub use difference::first_difference;
pub use guided::{REDUCERS, unchecked_promises};
pub use judge::{CancelToken, Judge};
pub use miscompile::{Expected, Miscompile, UndefinedBehaviour, Unproved, flaw_of_reference};
pub use replay::self_contained;
pub use start::{SanitizerReport, WrongCodeArgs, conclude, runner_for};
pub use undef::without_undef;
pub use units::kept_apart;
pub use yardstick::Yardstick;
