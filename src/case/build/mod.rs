//! What a watched build was seen to do.

mod link;
mod unit;

use std::collections::{BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use blake3::Hash;

pub use link::{Link, Maker, Part, Piece, Product, Substitutes};
pub use unit::{Unit, relative};

/// A file system's clock may lag behind ours.
const CLOCK_SLACK: Duration = Duration::from_millis(50);
const SYSTEM_FOLDERS: [&str; 6] =
    ["/lib", "/lib64", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/local/lib"];
/// Where a compiler keeps its runtime, wherever it is installed.
const RUNTIME_FOLDERS: [&str; 4] = ["lib/gcc", "lib/clang", "lib/rustlib", "sysroot"];

pub struct Built {
    pub units: Vec<Unit>,
    /// Those that make a program or a shared library.
    pub links: Vec<Arc<Link>>,
    /// Objects are known by their contents, so the build may move or pack them.
    pub makers: HashMap<Hash, Maker>,
    /// The programs that ran as a part of the build, such as generators of code.
    pub ran: BTreeSet<PathBuf>,
    /// Holds our copies of what the links read, since the build may remove its own.
    pub store: PathBuf,
    started: SystemTime,
}

/// What a watched command is to the project.
#[derive(Clone, Copy, PartialEq)]
pub enum Watched {
    Build,
    /// It builds its own programs, as `make check` does, and may then fail or hang.
    Test,
}

impl Built {
    pub fn new(store: PathBuf) -> Self {
        let (units, links, makers, ran) = Default::default();
        Self { units, links, makers, ran, store, started: SystemTime::now() - CLOCK_SLACK }
    }

    pub fn is_fresh(&self, path: &Path) -> bool {
        path.metadata().and_then(|it| it.modified()).is_ok_and(|time| time >= self.started)
    }

    /// The link that made a file, which may have been copied, stripped or installed since.
    pub fn link_of(&self, file: &Path) -> Option<usize> {
        // A copy may keep the time of its original, but not that of its last change.
        let changed = file.metadata().ok().filter(|it| it.is_file())?.ctime();
        let is_new = UNIX_EPOCH + Duration::from_secs(changed.cast_unsigned() + 1) >= self.started;
        let seen = Product::read(is_new.then_some(file)?)?;
        let last = |fits: &dyn Fn(&Product) -> bool| {
            self.links.iter().rposition(|link| fits(&link.product))
        };
        let is_namesake = |it: &Product| it.path.file_name() == seen.path.file_name();
        (last(&|it| it.hash == seen.hash))
            .or_else(|| last(&|it| it.build_id.is_some() && it.build_id == seen.build_id))
            .or_else(|| last(&|it| it.path == seen.path))
            .or_else(|| {
                last(&is_namesake)
                    .filter(|_| seen.is_elf && seen.build_id.is_none() && self.is_fresh(file))
            })
    }
}

/// A build folder may lie anywhere, so only what belongs to the system or a compiler is ruled out.
pub fn may_be_the_projects(path: &Path) -> bool {
    let is_runtime = |folder: &Path| RUNTIME_FOLDERS.iter().any(|it| folder.ends_with(it));
    let is_system = SYSTEM_FOLDERS.iter().any(|it| path.starts_with(it));
    relative(path).is_relative() || !(is_system || path.ancestors().any(is_runtime))
}

pub fn how_to_rebuild(builder: &str) -> &'static str {
    match builder {
        "ninja" => "run `ninja -t clean` first",
        "cargo" => "run `cargo clean` first",
        "cmake" => "add --clean-first",
        _ => "clean the build first",
    }
}
