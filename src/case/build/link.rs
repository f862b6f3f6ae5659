//! A link, on our copies of its inputs, with any unit swappable.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use blake3::Hash;
use interestingness::{Argument, Command, Invocation};

/// What follows the lengths at the start of an ELF note with the build ID.
const BUILD_ID_NOTE: &[u8] = b"\x03\0\0\0GNU\0";
/// Notes come right after the headers.
const HEADERS: usize = 8 << 10;

/// The object file that stands in for each of some units. Several may have one between them.
pub type Substitutes = BTreeMap<usize, PathBuf>;

#[derive(Clone)]
pub struct Link {
    /// Gives the linker, its folder and its environment.
    pub linker: Invocation,
    pub pieces: Vec<Piece>,
    pub product: Product,
    /// Its inputs that are older than the build.
    pub stale: Vec<PathBuf>,
    /// Its inputs that clang made, but that no compile was seen to write, as after `objcopy`.
    pub altered: Vec<PathBuf>,
}

/// A file as a link wrote it.
#[derive(Clone)]
pub struct Product {
    pub path: PathBuf,
    pub hash: Hash,
    pub build_id: Option<Vec<u8>>,
    pub is_elf: bool,
}

#[derive(Clone)]
pub enum Piece {
    Word(Argument),
    Object(Part),
    Archive(Vec<Part>),
}

#[derive(Clone)]
pub struct Part {
    pub path: PathBuf,
    pub maker: Option<Maker>,
}

#[derive(Clone)]
pub enum Maker {
    Unit(usize),
    /// `ld -r`.
    PartialLink(Arc<Link>),
}

impl Product {
    /// `None` if it is no plain file, as when a linker is told to write to a device.
    pub fn read(path: &Path) -> Option<Self> {
        let path = path.canonicalize().ok().filter(|it| it.is_file())?;
        let bytes = std::fs::read(&path).ok()?;
        let note = memchr::memmem::find(&bytes[..bytes.len().min(HEADERS)], BUILD_ID_NOTE);
        let build_id = note.and_then(|at| {
            let length = usize::from(*bytes.get(at.checked_sub(4)?)?);
            Some(bytes.get(at + BUILD_ID_NOTE.len()..)?.get(..length)?.to_vec())
        });
        Some(Self {
            path,
            hash: blake3::hash(&bytes),
            build_id,
            is_elf: bytes.starts_with(b"\x7fELF"),
        })
    }
}

impl Link {
    pub fn is_library(&self) -> bool {
        self.linker.has("shared") || self.linker.has("Bshareable")
    }

    /// Without the flags that refuse a symbol which no input defines.
    pub fn allowing_undefined(&self) -> Self {
        let refuses = |it: &Argument| {
            ["no-undefined", "zdefs"].contains(&it.name())
                || it.name() == "z" && it.text() == Some("defs")
        };
        let mut link = self.clone();
        link.pieces.retain(|piece| !matches!(piece, Piece::Word(word) if refuses(word)));
        link
    }

    /// With those of each partial link in its place.
    pub fn parts(&self) -> Vec<&Part> {
        let own = self.pieces.iter().flat_map(|piece| match piece {
            Piece::Word(_) => &[][..],
            Piece::Object(part) => std::slice::from_ref(part),
            Piece::Archive(parts) => parts,
        });
        own.flat_map(|part| match &part.maker {
            Some(Maker::PartialLink(link)) => link.parts(),
            _ => vec![part],
        })
        .collect()
    }

    pub fn units(&self) -> BTreeSet<usize> {
        self.parts().into_iter().filter_map(Part::unit).collect()
    }

    /// The commands that make `output`, and beside it each archive and partial link. `added` goes
    /// before the first input that the build made.
    pub fn commands(
        &self,
        substitutes: &Substitutes,
        added: &[OsString],
        output: &Path,
    ) -> Vec<Command> {
        let folder = output.parent().unwrap_or(output);
        let mut plan = Plan { substitutes, folder, placed: BTreeSet::new(), commands: Vec::new() };
        plan.link(self, added, output);
        plan.commands
    }
}

impl Part {
    pub fn unit(&self) -> Option<usize> {
        if let Some(Maker::Unit(unit)) = self.maker { Some(unit) } else { None }
    }
}

struct Plan<'a> {
    substitutes: &'a Substitutes,
    folder: &'a Path,
    /// A crate is many objects, and its substitute is one.
    placed: BTreeSet<&'a Path>,
    commands: Vec<Command>,
}

impl Plan<'_> {
    fn link(&mut self, link: &Link, mut added: &[OsString], output: &Path) {
        let mut command = link.linker.start.clone();
        for piece in &link.pieces {
            if !matches!(piece, Piece::Word(_)) {
                command.argv.extend(std::mem::take(&mut added).iter().cloned());
            }
            match piece {
                Piece::Word(argument) => command.argv.extend(argument.words().iter().cloned()),
                Piece::Object(part) => command.argv.extend(self.path(part)),
                Piece::Archive(parts) => {
                    let members = Vec::from_iter(parts.iter().filter_map(|it| self.path(it)));
                    let archive = self.folder.join(format!(".{}.a", self.commands.len()));
                    let start = ["ar".into(), "qcsT".into(), archive.clone().into_os_string()];
                    self.commands.push(Command::new(start.into_iter().chain(members)));
                    command.argv.push(archive.into());
                }
            }
        }
        command.argv.extend(["-o".into(), output.into()]);
        self.commands.push(command);
    }

    fn path(&mut self, part: &Part) -> Option<OsString> {
        let substitutes = self.substitutes;
        match &part.maker {
            Some(Maker::Unit(unit)) if let Some(object) = substitutes.get(unit) => {
                self.placed.insert(object).then(|| object.into())
            }
            Some(Maker::PartialLink(link))
                if link.units().iter().any(|it| substitutes.contains_key(it)) =>
            {
                let object = self.folder.join(part.path.file_name()?);
                self.link(link, &[], &object);
                Some(object.into())
            }
            _ => Some(part.path.clone().into()),
        }
    }
}
