//! Takes copies of what a link reads, and tells which compile made each.

use std::fs;
use std::path::{Path, PathBuf};

use interestingness::{Format, Invocation};
use object::archive::{MAGIC, THIN_MAGIC};

use crate::case::{Built, Link, Maker, Part, Piece, Product, may_be_the_projects};
use crate::files::{read, write};
use crate::frontends::lld::members;
use crate::trouble::Result;

const CLANG_IDENT: &[u8] = b"clang version ";
/// Flags that name a file which rustc or libtool may write for this link alone.
const LISTS: [&str; 4] =
    ["version-script", "dynamic-list", "retain-symbols-file", "export-dynamic-symbol-list"];

struct Inputs<'a> {
    built: &'a Built,
    stale: Vec<PathBuf>,
    altered: Vec<PathBuf>,
}

/// `linker` has just written `product`.
pub fn link(built: &Built, linker: Invocation, product: Product) -> Result<Link> {
    let is_old = |path: &PathBuf| may_be_the_projects(path) && !built.is_fresh(path);
    let stale = shared_libraries(&linker).into_iter().filter(is_old).collect();
    let (mut inputs, mut pieces) = (Inputs { built, stale, altered: Vec::new() }, Vec::new());
    for argument in &linker.arguments {
        let path = linker.folder().join(argument.value().unwrap_or_default());
        let mut word = argument.clone();
        let piece = match path.is_file() {
            true if argument.is_file() => inputs.piece(&path)?,
            true if LISTS.contains(&argument.name()) => {
                word.set_value(inputs.stored(&read(&path)?)?.path);
                None
            }
            _ => None,
        };
        pieces.push(piece.unwrap_or(Piece::Word(word)));
    }
    Ok(Link { linker, pieces, product, stale: inputs.stale, altered: inputs.altered })
}

impl Inputs<'_> {
    /// `None` for what is old, or is neither an object nor an archive.
    fn piece(&mut self, path: &Path) -> Result<Option<Piece>> {
        if !self.built.is_fresh(path) {
            let is_compiled = path.extension().is_some_and(|it| {
                ["o", "a", "rlib", "obj", "lo", "bc"].iter().any(|known| it == *known)
            });
            let real = path.canonicalize().ok();
            self.stale.extend(real.filter(|it| is_compiled && may_be_the_projects(it)));
            return Ok(None);
        }
        let bytes = read(path)?;
        let is_thin = bytes.starts_with(&THIN_MAGIC);
        if !is_thin && !bytes.starts_with(&MAGIC) {
            let is_relocatable =
                bytes.starts_with(b"\x7fELF") && bytes.get(16..18) == Some(&[1, 0]);
            let is_object = is_relocatable || Format::detect(&bytes) == Format::Bitcode;
            return is_object.then(|| self.part(path, &bytes).map(Piece::Object)).transpose();
        }
        let mut parts = Vec::new();
        for (name, bytes) in members(path)? {
            let beside = path.with_file_name("").join(name);
            let bytes = if is_thin { fs::read(&beside)? } else { bytes };
            parts.push(self.part(&beside, &bytes)?);
        }
        Ok(Some(Piece::Archive(parts)))
    }

    /// An archive does not say which folder a member came from, so `path` may not exist.
    fn part(&mut self, path: &Path, bytes: &[u8]) -> Result<Part> {
        let part = self.stored(bytes)?;
        let is_llvms = || {
            memchr::memmem::find(bytes, CLANG_IDENT).is_some()
                || Format::detect(bytes) == Format::Bitcode
        };
        match &part.maker {
            Some(Maker::Unit(_)) => {}
            Some(Maker::PartialLink(link)) => {
                self.stale.extend(link.stale.iter().cloned());
                self.altered.extend(link.altered.iter().cloned());
            }
            None if self.built.is_fresh(path) => {
                self.altered.extend(is_llvms().then(|| path.into()))
            }
            None => self.stale.extend((path.is_file() || is_llvms()).then(|| path.into())),
        }
        Ok(part)
    }

    fn stored(&self, bytes: &[u8]) -> Result<Part> {
        let hash = blake3::hash(bytes);
        let path = self.built.store.join(format!("{}.o", &hash.to_hex()[..24]));
        if !path.exists() {
            write(&path, bytes)?;
        }
        Ok(Part { path, maker: self.built.makers.get(&hash).cloned() })
    }
}

/// Those that a link names, or may find by `-l`.
fn shared_libraries(linker: &Invocation) -> Vec<PathBuf> {
    let words = linker.lossy_words();
    let after = |flag| {
        let values = words.iter().zip(&words[1..]);
        values.filter_map(
            move |(last, it)| if last == flag { Some(&**it) } else { it.strip_prefix(flag) },
        )
    };
    let searched =
        after("-L").flat_map(|it| after("-l").map(move |name| format!("{it}/lib{name}.so")));
    let named = linker.inputs().filter(|it| it.to_string_lossy().split('.').any(|it| it == "so"));
    let paths = searched.map(PathBuf::from).chain(named.map(Into::into));
    paths.filter_map(|it| linker.folder().join(it).canonicalize().ok()).collect()
}
