//! The same link, on files in a folder of ours.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use interestingness::{Argument, Format, Invocation};
use object::archive::{MAGIC, THIN_MAGIC};
use object::read::archive::ArchiveFile;

use crate::files::read;
use crate::trouble::{Explain, Result, Trouble};

/// Through symbolic links under `root`, since ThinLTO saves its modules beside its inputs.
pub fn mirrored(link: &Invocation, root: &Path) -> Result<Invocation> {
    replacing(link, |path, head| {
        // A shared library may be looked for by its own path.
        if head.starts_with(b"\x7fELF") && path.to_string_lossy().contains(".so") {
            return Ok(vec![path.to_owned()]);
        }
        let (name, own) =
            (path.file_name().unwrap_or_default(), tempfile::tempdir_in(root)?.keep());
        let members = if head == THIN_MAGIC { members(path)? } else { Vec::new() };
        // A thin archive finds its members from its own folder, often by way of `..`.
        let ups = |name: &Path| name.components().filter(|it| *it == Component::ParentDir).count();
        let depth = members.iter().map(|(name, _)| ups(name)).max().unwrap_or(0);
        let place = own.join("_/".repeat(depth));
        let names = members.iter().map(|(name, _)| name.as_path()).filter(|it| it.is_relative());
        for name in names.chain([name.as_ref()]) {
            let (link, target) = (place.join(name), path.with_file_name("").join(name));
            // Beneath a link to a folder we would write into the user's.
            if target.is_file() && !link.is_symlink() {
                fs::create_dir_all(link.parent().unwrap_or(&place))?;
                std::os::unix::fs::symlink(target, link)?;
            }
        }
        Ok(vec![place.join(name)])
    })
}

/// With the members of each archive in its place.
pub fn unpacked(link: &Invocation, folder: &Path) -> Result<Invocation> {
    replacing(link, |path, head| match head {
        THIN_MAGIC => {
            Ok(members(path)?.into_iter().map(|it| path.with_file_name("").join(it.0)).collect())
        }
        MAGIC => members(path)?.iter().map(|(name, bytes)| store(folder, name, bytes)).collect(),
        _ => Ok(vec![path.to_owned()]),
    })
}

/// On copies, which outlast the build and may be changed.
pub fn copied(link: &Invocation, folder: &Path) -> Result<Invocation> {
    replacing(link, |path, head| match head {
        THIN_MAGIC => Ok(vec![path.to_owned()]),
        _ => Ok(vec![store(folder, path, &fs::read(path)?)?]),
    })
}

/// Replaces each input that is bitcode, an archive or ELF, which may hold bitcode too.
fn replacing(
    link: &Invocation,
    replace: impl Fn(&Path, [u8; 8]) -> Result<Vec<PathBuf>>,
) -> Result<Invocation> {
    let mut arguments = Vec::new();
    for argument in &link.arguments {
        let path =
            std::path::absolute(link.folder().join(argument.value().unwrap_or(".".as_ref())))?;
        let mut head = [0; 8];
        if argument.is_file() && path.is_file() {
            let _ = File::open(&path).and_then(|mut file| file.read_exact(&mut head));
        }
        let is_archive = [MAGIC, THIN_MAGIC].contains(&head);
        if is_archive || head.starts_with(b"\x7fELF") || Format::detect(&head) == Format::Bitcode {
            let paths =
                replace(&path, head).with_context(|| format!("cannot copy {}", path.display()));
            arguments.extend(paths?.into_iter().map(Argument::file));
        } else {
            arguments.push(argument.clone());
        }
    }
    Ok(link.with_arguments(arguments))
}

/// Each in a folder of its own, since two may have one name.
fn store(folder: &Path, name: &Path, bytes: &[u8]) -> Result<PathBuf> {
    let path =
        tempfile::tempdir_in(folder)?.keep().join(name.file_name().unwrap_or("x.o".as_ref()));
    fs::write(&path, bytes)?;
    Ok(path)
}

pub fn members(archive: &Path) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let bytes = read(archive)?;
    let damaged = |error: object::Error| Trouble::Unable(format!("{}: {error}", archive.display()));
    let members = ArchiveFile::parse(&bytes[..]).map_err(damaged)?.members().map(|member| {
        let member = member.map_err(damaged)?;
        Ok((
            OsStr::from_bytes(member.name()).into(),
            member.data(&bytes[..]).map_err(damaged)?.to_vec(),
        ))
    });
    members.collect()
}
