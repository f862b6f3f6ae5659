//! Links a guess in a sixth of the time.
//!
//! Most of an ordinary link is reading the C library. So a candidate becomes a shared object that
//! needs nothing, and one program, linked once, brings the libraries and starts its `main`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use interestingness::{Command, find_program};
use tempfile::TempDir;

use super::build::{Build, Made, made};
use crate::files::write;
use crate::trouble::{Explain, Result};

const PROGRAM: &str = "program";
const SHARED_OBJECT: &str = "libcandidate.so";

pub struct QuickLink {
    linker: PathBuf,
    folder: TempDir,
}

impl QuickLink {
    /// `None` unless `code`, which defines `main`, can be linked in this way.
    pub fn new(build: &Build, code: &[u8]) -> Result<Option<Self>> {
        let Ok(linker) = find_program("ld".as_ref()) else { return Ok(None) };
        let this = Self { linker, folder: build.cx.temp_folder()? };
        let (folder, object) = (this.folder.path(), this.folder.path().join("first.o"));
        write(&object, code)?;
        if this.share(build, &object, folder)?.is_err() {
            return Ok(None);
        }
        let flags = "-Wl,-rpath,$ORIGIN,--no-as-needed,--allow-shlib-undefined";
        let mut cc = Command::new(["cc", flags, SHARED_OBJECT, "-o", PROGRAM]).in_dir(folder);
        cc.argv.extend(build.link_flags());
        let linked = made("linking", build.cx.exec(&cc, &build.options(build.cx.timeout()))?)?;
        Ok(linked.ok().map(|_| this))
    }

    /// Makes a program of `object` in `folder`.
    pub fn link(&self, build: &Build, object: &Path, folder: &Path) -> Made<PathBuf> {
        established!(self.share(build, object, folder));
        let program = folder.join(PROGRAM);
        let own = self.folder.path().join(PROGRAM);
        let placed =
            std::fs::hard_link(&own, &program).or_else(|_| std::fs::copy(&own, &program).map(drop));
        placed.with_context(|| format!("cannot write {}", program.display()))?;
        Ok(Ok(program))
    }

    fn share(&self, build: &Build, object: &Path, folder: &Path) -> Made<()> {
        let flags = ["-shared", "-Bsymbolic", "--eh-frame-hdr", "-soname", SHARED_OBJECT, "-o"];
        let mut ld = Command::new([&self.linker]);
        ld.argv.extend(flags.map(OsString::from));
        ld.argv.extend([folder.join(SHARED_OBJECT).into(), object.into()]);
        Ok(made("linking", build.cx.exec(&ld, &build.options(build.cx.timeout()))?)?.map(drop))
    }
}
