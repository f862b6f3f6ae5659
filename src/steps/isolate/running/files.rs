//! The files that an investigation leaves: `before.ll` and its siblings.

use std::fs;
use std::path::{Path, PathBuf};

use interestingness::Format;

use crate::files::{spare_name, write_atomically};
use crate::trouble::Result;

pub struct Files<'a> {
    pub output: &'a Path,
    pub user_input: &'a Path,
}

impl Files<'_> {
    /// llc knows MIR by its extension, so that replaces the output's.
    pub fn before(&self, bytes: &[u8]) -> Result<PathBuf> {
        match Format::detect(bytes) {
            Format::Mir => self.write(self.output.with_extension("mir"), bytes),
            _ => self.write(self.output.to_owned(), bytes),
        }
    }

    pub fn after(&self, bytes: &[u8]) -> Result<PathBuf> {
        self.write(sibling(self.output, "after", Format::detect(bytes)), bytes)
    }

    /// What the failing command reads: the user's file, unless it was made along the way.
    pub fn start(&self, bytes: &[u8]) -> Result<PathBuf> {
        if fs::read(self.user_input).is_ok_and(|own| own == bytes) {
            return Ok(self.user_input.to_owned());
        }
        let format = Format::named(self.output).filter(|it| it.is_mlir());
        self.write(sibling(self.output, "start", format.unwrap_or(Format::detect(bytes))), bytes)
    }

    fn write(&self, path: PathBuf, bytes: &[u8]) -> Result<PathBuf> {
        let path = if path == self.output { path } else { spare_name(&path, self.user_input) };
        write_atomically(&path, bytes)?;
        Ok(path)
    }
}

/// `after.ll` beside `before.ll`, and `x.after.ll` beside any other `x.ll`.
pub fn sibling(output: &Path, role: &str, format: Format) -> PathBuf {
    let name = format!("{role}.{}", format.extension());
    if output.file_stem().is_some_and(|stem| stem == "before") {
        output.with_file_name(name)
    } else {
        output.with_extension(name)
    }
}
