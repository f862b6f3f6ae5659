//! Turns text into the model. Syntax that fits no rule stays as it is, with its references.

mod attributes;
mod body;
mod call;
mod cursor;
mod entity;
mod instruction;
mod split;
mod types;
mod value;

pub(crate) use body::function;
pub(crate) use entity::entity;
pub(crate) use instruction::instruction;
pub(crate) use split::{item, split};
pub(crate) use types::address_space_number;
pub(crate) use value::typed_values;

/// Spans are 32 bits wide, and edits need room to grow a text.
pub const MAX_BYTES: usize = 2 << 30;
/// Bounds the recursion over types and constants.
pub const MAX_NESTING: usize = 512;

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum ReadError {
    #[error("the IR is over 2 GiB, the most that can be read; split it with llvm-extract first")]
    TooLarge,
    #[error(
        "brackets nest more than {MAX_NESTING} deep, the most that can be read; \
         give the inner types names"
    )]
    TooDeep { line: usize },
}
