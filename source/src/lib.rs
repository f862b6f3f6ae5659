//! Internal to llwhittle: reads, edits, prints and reduces C, C++ and their dialects.
//!
//! Code that crashes a compiler is often invalid, and full of extensions. So there is no grammar
//! here: a file is its tokens, its brackets, and a guess at where each declaration and statement
//! lies. A wrong guess costs one test, as the user's compiler is the only judge.
//! Nothing here starts a process or touches a file.

mod anonymous;
mod brackets;
mod edit;
mod headers;
mod intrinsics;
mod layout;
mod lex;
mod liveness;
mod lookup;
mod reduce;
mod token;
mod tree;
mod unit;

pub use edit::Edit;
pub use headers::{Forced, divided, has_includes, pruned, split_headers, tidy, tidy_anonymous};
pub use intrinsics::names_an_intrinsic;
pub use unit::{Size, Unit};
