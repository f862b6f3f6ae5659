//! The link that makes the program, on our copies of its inputs, with any unit swappable.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use interestingness::{Argument, Command, Invocation};

/// The object file that stands in for each of some units.
pub type Substitutes = BTreeMap<usize, PathBuf>;

pub struct Link {
    /// Gives the linker, its folder and its environment.
    pub linker: Invocation,
    pub pieces: Vec<Piece>,
    /// The objects and archives among its inputs that are older than the build.
    pub stale: Vec<PathBuf>,
}

pub enum Piece {
    Word(Argument),
    Object(Part),
    Archive(Vec<Part>),
}

pub struct Part {
    pub path: PathBuf,
    pub unit: Option<usize>,
}

impl Link {
    pub fn units(&self) -> BTreeSet<usize> {
        let parts = self.pieces.iter().flat_map(|piece| match piece {
            Piece::Word(_) => &[][..],
            Piece::Object(part) => std::slice::from_ref(part),
            Piece::Archive(parts) => parts,
        });
        parts.filter_map(|part| part.unit).collect()
    }

    /// The commands that make `program`: one for each archive, which goes beside it, and the link.
    /// `added` goes before the first input that the build made.
    pub fn commands(
        &self,
        substitutes: &Substitutes,
        added: &[OsString],
        program: &Path,
    ) -> Vec<Command> {
        // A crate is many objects, and its substitute is one.
        let mut placed = BTreeSet::new();
        let mut path = |part: &Part| -> Option<OsString> {
            match part.unit.and_then(|it| substitutes.get_key_value(&it)) {
                Some((unit, object)) => {
                    placed.insert(*unit).then(|| object.clone().into_os_string())
                }
                None => Some(part.path.clone().into()),
            }
        };
        let (mut commands, mut link, mut added) = (Vec::new(), self.linker.start.clone(), added);
        for piece in &self.pieces {
            if !matches!(piece, Piece::Word(_)) {
                link.argv.extend(std::mem::take(&mut added).iter().cloned());
            }
            match piece {
                Piece::Word(argument) => link.argv.extend(argument.words().iter().cloned()),
                Piece::Object(part) => link.argv.extend(path(part)),
                Piece::Archive(parts) => {
                    let archive = program.with_file_name(format!(".{}.a", commands.len()));
                    let start = ["ar".into(), "qcsT".into(), archive.clone().into_os_string()];
                    commands.push(Command::new(
                        start.into_iter().chain(parts.iter().filter_map(&mut path)),
                    ));
                    link.argv.push(archive.into());
                }
            }
        }
        link.argv.extend(["-o".into(), program.into()]);
        commands.push(link);
        commands
    }
}
