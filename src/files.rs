//! Output files that are whole or absent, whenever the program dies.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{Access, AtFlags, CWD, Mode, OFlags, access, linkat, open};

use crate::trouble::{Explain, Result, Trouble};

/// Before the umask.
const NEW_FILE_MODE: u32 = 0o666;
/// The nanoseconds in a millisecond.
const MARKS: u64 = 1_000_000;

/// Replaces the file at `path`, or the one that it links to, in one step.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(&resolve(path), bytes).with_context(|| format!("cannot write {}", path.display()))
}

/// `path`, or else `x-2.ll` and so on: the first that holds neither the user's work nor `input`.
pub fn spare_name(path: &Path, input: &Path) -> PathBuf {
    let numbered = |number| {
        let mut name = path.file_stem().unwrap_or_default().to_owned();
        name.extend([format!("-{number}.").as_ref(), path.extension().unwrap_or_default()]);
        path.with_file_name(name)
    };
    let is_spare =
        |it: &PathBuf| it.symlink_metadata().is_err() || is_ours(it) && !is_same_file(it, input);
    [path.to_owned()].into_iter().chain((2..).map(numbered)).find(is_spare).unwrap_or_default()
}

/// Saves `bytes` as `x.role-1.ending` or the like, and replaces nothing.
pub fn save_beside(path: &Path, role: &str, ending: &str, bytes: &[u8]) -> Result<PathBuf> {
    let mut paths = (1..).map(|number| path.with_extension(format!("{role}-{number}.{ending}")));
    let is_free = |it: &PathBuf| {
        it.symlink_metadata().is_err() || it.is_file() && fs::read(it).is_ok_and(|old| old == bytes)
    };
    let path = paths.find(is_free).unwrap_or_default();
    write_atomically(&path, bytes).map(|()| path)
}

/// For a name that others rely on. Copies the user's work out of the way, and says where to.
pub fn keep_users_work(path: &Path) -> Result<Option<String>> {
    if !path.is_file() || is_ours(path) {
        return Ok(None);
    }
    let ending = path.extension().unwrap_or_default().to_string_lossy();
    let kept = save_beside(path, "kept", &ending, &read(path)?)?;
    Ok(Some(format!("the {} that was here is kept as {}", path.display(), kept.display())))
}

/// Whether [`write_atomically`] wrote it, and nobody has since.
fn is_ours(path: &Path) -> bool {
    let nanos = path.metadata().ok().filter(|it| it.is_file()).map(|it| it.mtime_nsec() as u64);
    nanos.is_some_and(|nanos| fs::read(path).is_ok_and(|it| nanos % MARKS == mark(&it)))
}

/// The digits of a file's time below a millisecond. There, a mark needs no room in the file or
/// beside it, and where a file system drops it, the file only passes for the user's.
fn mark(bytes: &[u8]) -> u64 {
    blake3::hash(bytes).as_bytes()[..7].iter().fold(0, |sum, it| sum << 8 | u64::from(*it)) % MARKS
}

/// Fails now if [`write_atomically`] would fail later for want of a folder or a permission.
pub fn check_writable(path: &Path) -> Result<()> {
    let check = || {
        let target = resolve(path);
        let ends_in_slash = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        ensure!(!target.is_dir() && !ends_in_slash, "it names a folder");
        if target.exists() {
            access(&target, Access::WRITE_OK).map_err(io::Error::from)?;
        }
        if !is_device(&target) {
            let folder = folder_of(&target);
            ensure!(folder.is_dir(), "there is no folder {}", folder.display());
            tempfile::tempfile_in(folder)?;
        }
        Ok::<_, Trouble>(())
    };
    check().with_context(|| format!("cannot write {}", path.display()))
}

/// Fails if `output` is a program, or one of the files that the test reads besides the input.
pub fn check_not_read(output: &Path, read: &[PathBuf]) -> Result<()> {
    let mut start = [0; 4];
    let is_read = output.is_file()
        && (File::open(output).and_then(|mut it| it.read_exact(&mut start)).is_ok()
            && is_program(&start)
            || read.iter().any(|it| is_same_file(it, output)));
    ensure!(
        !is_read,
        "{} is a program or a file that the test reads; choose another -o",
        output.display()
    );
    Ok(())
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// For a scratch file, which nobody reads after a kill.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

/// Makes the folder, and keeps any other `repro` out of it until the file is dropped.
pub fn lock_folder(path: &Path) -> Result<File> {
    let (name, lock) = (path.display(), fs::create_dir_all(path).and_then(|()| File::open(path)));
    let lock = lock.with_context(|| format!("cannot write into {name}"))?;
    // Some cluster file systems have no locks, which is no reason to stop.
    let is_held = matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock));
    ensure!(!is_held, "another repro is writing {name}; choose another folder with -o");
    Ok(lock)
}

pub fn is_program(bytes: &[u8]) -> bool {
    bytes.starts_with(b"#!") || bytes.starts_with(b"\x7fELF")
}

/// By any name or link. Only plain files count, since comparing opens them.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    a.is_file() && b.is_file() && same_file::is_same_file(a, b).is_ok_and(|it| it)
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if is_device(path) {
        return fs::write(path, bytes);
    }
    let fill = |mut file: &File| {
        if let Ok(old) = path.metadata() {
            file.set_permissions(old.permissions())?;
        }
        file.write_all(bytes)?;
        let millis = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        let time = Duration::from_millis(millis as u64) + Duration::from_nanos(mark(bytes));
        let _ = file.set_modified(UNIX_EPOCH + time);
        io::Result::Ok(())
    };
    let (folder, mut builder) = (folder_of(path), tempfile::Builder::new());
    builder.prefix(".llwhittle-").permissions(fs::Permissions::from_mode(NEW_FILE_MODE));
    // A file with no name yet leaves nothing behind after kill -9. NFS has no such files.
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    let staged = match open(folder, flags, Mode::from(NEW_FILE_MODE)).map(File::from) {
        Ok(file) => {
            fill(&file)?;
            let unnamed = format!("/proc/self/fd/{}", file.as_raw_fd());
            let link = |name: &Path| Ok(linkat(CWD, &unnamed, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
            builder.make_in(folder, link)?.into_temp_path()
        }
        Err(_) => {
            let file = builder.tempfile_in(folder)?;
            fill(file.as_file())?;
            // NFS reports a full disk only when the data is flushed.
            file.as_file().sync_data()?;
            file.into_temp_path()
        }
    };
    Ok(staged.persist(path)?)
}

fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Renaming over `/dev/null` or a pipe would destroy it.
fn is_device(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_through_a_link_and_keeps_the_mode() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("out.ll"), folder.path().join("link.ll"));
        write_atomically(&file, b"old").unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();

        write_atomically(&link, b"new").unwrap();

        assert_eq!(fs::read(&file).unwrap(), b"new");
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
        assert!(link.is_symlink());
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }

    #[test]
    fn a_missing_folder_is_named_and_a_check_leaves_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let error = check_writable(&folder.path().join("nowhere/out.ll")).unwrap_err();
        assert!(format!("{error}").contains("there is no folder"));
        assert!(check_writable(folder.path()).is_err());
        check_writable(&folder.path().join("out.ll")).unwrap();
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
