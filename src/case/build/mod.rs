//! What a watched build was seen to do.

mod link;
mod unit;

pub use link::{Link, Part, Piece, Substitutes};
pub use unit::{Unit, relative};

pub struct Built {
    pub units: Vec<Unit>,
    /// The link that makes the program.
    pub link: Link,
}

pub fn how_to_rebuild(builder: &str) -> &'static str {
    match builder {
        "ninja" => "run `ninja -t clean` first",
        "cargo" => "run `cargo clean` first",
        "cmake" => "add --clean-first",
        _ => "clean the build first",
    }
}
