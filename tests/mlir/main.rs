//! MLIR: each reducer, and the four programs on real bugs of Debian's mlir-opt.

#[path = "../common/mod.rs"]
mod common;

mod answers;
mod inputs;
mod reducers;
mod reports;

use common::{Case, Folder, examples};

/// A pass that faults on a private function that nothing calls, after one that makes it private.
const CRASH: &str = "mlir-opt-22 --cse --symbol-privatize --remove-dead-values --canonicalize";

/// Shows [`CRASH`], and is quicker to reduce than the examples.
const SMALL: &str = include_str!("small.mlir");

fn folder_with(input: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::new();
    folder.write("in.mlir", input);
    folder
}

fn example(name: &str) -> Case {
    Case::load(&examples().join("mlir").join(name))
}
