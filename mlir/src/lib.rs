//! Internal to llwhittle: reads, edits and reduces MLIR's generic form.
//!
//! The generic form is the same for every dialect, so nothing here knows one. Edits follow the
//! conventions that dialects share, such as `function_type` and `operandSegmentSizes`, and the
//! user's own tool says whether the outcome is valid. Nothing here does I/O.

mod calls;
mod edges;
mod edit;
mod module;
mod operands;
mod pipeline;
mod print;
mod read;
mod reducers;
mod scan;
mod signature;
mod size;
mod text;

pub use edit::Edit;
pub use module::Module;
pub use pipeline::{Pass, Pipeline, Reproducer};
pub use read::ReadError;
pub use size::Size;
