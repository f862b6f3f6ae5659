//! Internal to llwhittle: the reducers and their parallel search.

mod minimize;

pub use minimize::minimize;
