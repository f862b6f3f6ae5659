//! What a watched build was seen to do.

mod link;
mod unit;

use std::collections::BTreeSet;

pub use link::{Link, Part, Piece, Substitutes};
pub use unit::{Unit, relative};

pub struct Built {
    pub units: Vec<Unit>,
    /// The link that makes the program.
    pub link: Link,
    /// The units whose objects that link does not read, as in a shared library or a plugin.
    pub unlinked: BTreeSet<usize>,
}

pub fn how_to_rebuild(builder: &str) -> &'static str {
    match builder {
        "ninja" => "run `ninja -t clean` first",
        "cargo" => "run `cargo clean` first",
        "cmake" => "add --clean-first",
        _ => "clean the build first",
    }
}
