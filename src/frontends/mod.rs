//! From a compile, a link or a build to cases on IR.

mod alike;
mod build;
pub mod bundle;
pub mod clang;
mod lld;
mod runs;
mod rustc;
mod tool;

pub use build::Builds;
pub use clang::Clang;
pub use lld::Lld;
pub use rustc::Rustc;
pub use tool::OptOrLlc;
