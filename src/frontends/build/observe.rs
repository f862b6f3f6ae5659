//! Watches a build, to learn the link that makes the program and the compiles that go into it.
//!
//! Objects are known by their contents, so it does not matter how the build moves or packs them.

use std::collections::HashMap;
use std::fs;
use std::ops::ControlFlow::{Break, Continue};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use blake3::Hash;
use interestingness::{
    Argument, Command, Ending, Exec, Format, Invocation, Seen, Tool, Watcher, quote,
};
use object::archive::{MAGIC, THIN_MAGIC};

use crate::case::{Built, Context, Link, Part, Piece, Unit, Verbosity, how_to_rebuild, relative};
use crate::files::{is_same_file, read, write};
use crate::frontends::lld::members;
use crate::trouble::{Explain, Result, check_interrupt, interrupt};

/// A file system's clock may lag behind ours.
const CLOCK_SLACK: Duration = Duration::from_millis(50);
const RUST_OBJECT: &str = ".rcgu.o";
/// Only the object that rustc adds for the default allocator names these functions.
const ALLOCATOR_SHIM: &[u8] = b"__rdl_";
const CLANG_IDENT: &[u8] = b"clang version ";
const SYSTEM_FOLDERS: [&str; 6] =
    ["/lib", "/lib64", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/local/lib"];
/// Where a compiler keeps its runtime, wherever it is installed.
const RUNTIME_FOLDERS: [&str; 4] = ["lib/gcc", "lib/clang", "lib/rustlib", "sysroot"];

struct Observer<'a> {
    program: &'a Path,
    store: PathBuf,
    started: SystemTime,
    units: Vec<Unit>,
    objects: HashMap<Hash, usize>,
    /// With what each wrote, and where.
    links: Vec<(Link, Hash, PathBuf)>,
    /// What went into a shared library or a partial link, and is older than the build.
    stale: Vec<PathBuf>,
}

/// Runs the build as it was given. Forcing it, as `make -B` does, would remake files that the user
/// has edited since they were made.
pub fn build(cx: &Context, command: &Command, program: &Path) -> Result<Built> {
    let mut observer = Observer {
        program,
        store: cx.new_folder()?,
        started: SystemTime::now() - CLOCK_SLACK,
        units: Vec::new(),
        objects: HashMap::new(),
        links: Vec::new(),
        stale: Vec::new(),
    };
    watch(cx, command, |seen| observer.note(&seen.exec))?;
    ensure!(program.is_file(), "the build has not made {}", program.display());
    let (made, Observer { units, links, objects, stale, .. }) =
        (blake3::hash(&read(program)?), observer);
    let link =
        links.into_iter().rfind(|(_, hash, path)| *hash == made || is_same_file(path, program));
    let (mut link, ..) = link.with_context(|| {
        let advice = how_to_rebuild(&Invocation::parse(command).plain_name());
        let (line, program) = (quote(&command.argv), program.display());
        format!("`{line}` did not link {program}. If it is up to date, {advice}")
    })?;
    link.stale.extend(stale);
    let linked = link.units();
    let unlinked = objects.into_values().filter(|it| !linked.contains(it)).collect();
    Ok(Built { units, link, unlinked })
}

/// Runs the build, and gives each compile that it made with the CPU time that it took.
pub fn compiles(cx: &Context, command: &Invocation) -> Result<Vec<(Duration, Invocation)>> {
    let mut compiles = Vec::new();
    watch(cx, &command.command(), |Seen { exec, cpu, .. }| {
        let compile = match exec.tool() {
            Some(Tool::Clang | Tool::Cc1) => Unit::of_clang(&exec).map(|it| it.0.compile),
            Some(Tool::Rustc) => Unit::of_rustc(&exec).map(|it| it.0.compile),
            Some(tool @ (Tool::Opt | Tool::Llc)) => {
                Some(Invocation::read_as(tool, &exec.command()))
            }
            _ => None,
        };
        // A compile whose input is gone was a test of the compiler, such as `configure` makes.
        let is_there = |it: &Invocation| it.inputs().any(|input| it.folder().join(input).exists());
        compiles.extend(compile.filter(is_there).map(|it| (cpu, it)));
        Ok(())
    })?;
    Ok(compiles)
}

/// `note` hears of each process that succeeds.
fn watch(cx: &Context, command: &Command, mut note: impl FnMut(Seen) -> Result<()>) -> Result<()> {
    let is_shown = cx.verbosity > Verbosity::Quiet;
    let watcher = Watcher { is_shown, cancel: interrupt(), limit: &|_, _| None };
    // An object from the cache would come with no compile.
    let build = super::located(command, cx)?.with_env("CCACHE_DISABLE", "1");
    let flow = watcher.run(&build, |seen| match seen.ending {
        Ending::Exit(0) => note(seen).map_or_else(Break, Continue),
        _ => Continue(()),
    })?;
    check_interrupt()?;
    match flow {
        Break(error) => Err(error),
        Continue(Ending::Exit(0)) => Ok(()),
        Continue(ending) => bail!(
            "`{}` ends with {ending}. It must only build: name a test with --run, and give no kind \
             of bug if it is a compiler that fails",
            quote(&command.argv)
        ),
    }
}

impl Observer<'_> {
    fn note(&mut self, exec: &Exec) -> Result<()> {
        match exec.tool() {
            Some(Tool::Clang | Tool::Cc1) => {
                if let Some((unit, object)) = Unit::of_clang(exec) {
                    self.add(unit, read_regular(&object));
                }
            }
            Some(Tool::Rustc) => {
                let Some((unit, libraries)) = Unit::of_rustc(exec) else { return Ok(()) };
                let fresh = libraries.iter().filter(|it| self.is_fresh(it));
                let packed: Vec<_> = fresh.filter_map(|it| members(it).ok()).flatten().collect();
                // A static library also holds the objects of every crate that it depends on.
                let own = unit.compile.value("crate-name").unwrap_or_default().to_owned();
                let members = packed.into_iter().filter(|(name, _)| {
                    name.to_string_lossy().split(['-', '.']).next() == Some(own.as_str())
                });
                self.add_crate(unit, members);
            }
            Some(Tool::Linker) => self.note_link(exec)?,
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, unit: Unit, objects: impl IntoIterator<Item = Vec<u8>>) {
        for object in objects {
            self.objects.entry(blake3::hash(&object)).or_insert(self.units.len());
        }
        self.units.push(unit);
    }

    fn add_crate(&mut self, unit: Unit, files: impl Iterator<Item = (PathBuf, Vec<u8>)>) {
        let is_own = |(name, bytes): &(PathBuf, Vec<u8>)| {
            name.to_string_lossy().ends_with(RUST_OBJECT)
                && memchr::memmem::find(bytes, ALLOCATOR_SHIM).is_none()
        };
        self.add(unit, files.filter(is_own).map(|(_, bytes)| bytes));
    }

    fn note_link(&mut self, exec: &Exec) -> Result<()> {
        let typed = Invocation::read_as(Tool::Linker, &exec.command());
        let output = exec.cwd.join(typed.output().unwrap_or("a.out".as_ref()));
        let Some(made) = read_regular(&output) else { return Ok(()) };
        let linker = typed.link_alone();
        // rustc links a program before it ends.
        let rustc = exec.lineage().find(|it| it.tool() == Some(Tool::Rustc));
        if let Some((unit, _)) = rustc.and_then(Unit::of_rustc) {
            let paths = linker.inputs().filter(|it| it.to_string_lossy().ends_with(RUST_OBJECT));
            let files =
                paths.filter_map(|it| Some((it.to_owned(), read_regular(&exec.cwd.join(it))?)));
            self.add_crate(unit, files);
        }
        let (mut pieces, mut stale) = (Vec::new(), Vec::new());
        let is_old = |path: &PathBuf| may_be_the_projects(path) && !self.is_fresh(path);
        stale.extend(shared_libraries(&linker).into_iter().filter(is_old));
        for argument in &linker.arguments {
            let path = exec.cwd.join(argument.value().unwrap_or_default());
            let is_input = argument.is_file() && path.is_file();
            let is_fresh = is_input && self.is_fresh(&path);
            let is_compiled =
                path.extension().is_some_and(|it| it == "o" || it == "a" || it == "rlib");
            let in_project = path.canonicalize().ok().filter(|it| may_be_the_projects(it));
            stale.extend(in_project.filter(|_| is_input && is_compiled && !is_fresh));
            let piece = if is_fresh { self.piece(&path, &mut stale)? } else { None };
            pieces.push(piece.unwrap_or_else(|| Piece::Word(self.anchored(argument))));
        }
        if ["shared", "r", "relocatable"].iter().any(|flag| typed.has(flag)) {
            self.stale.extend(stale);
        } else {
            self.links.push((Link { linker, pieces, stale }, blake3::hash(&made), output));
        }
        Ok(())
    }

    /// `None` for what is neither an object nor an archive.
    fn piece(&self, path: &Path, stale: &mut Vec<PathBuf>) -> Result<Option<Piece>> {
        let bytes = read(path)?;
        let is_thin = bytes.starts_with(&THIN_MAGIC);
        if !is_thin && !bytes.starts_with(&MAGIC) {
            let is_relocatable =
                bytes.starts_with(b"\x7fELF") && bytes.get(16..18) == Some(&[1, 0]);
            let is_object = is_relocatable || Format::detect(&bytes) == Format::Bitcode;
            return is_object.then(|| self.part(&bytes).map(Piece::Object)).transpose();
        }
        let mut parts = Vec::new();
        for (name, bytes) in members(path)? {
            let beside = path.with_file_name("").join(name);
            let bytes = if is_thin { fs::read(&beside)? } else { bytes };
            let part = self.part(&bytes)?;
            // An archive does not say which folder a member came from.
            let is_old = match beside.is_file() {
                true => !self.is_fresh(&beside),
                false => memchr::memmem::find(&bytes, CLANG_IDENT).is_some(),
            };
            if part.unit.is_none() && is_old {
                stale.push(beside);
            }
            parts.push(part);
        }
        Ok(Some(Piece::Archive(parts)))
    }

    /// A copy, since the build may remove its own.
    fn part(&self, bytes: &[u8]) -> Result<Part> {
        let hash = blake3::hash(bytes);
        let path = self.store.join(format!("{}.o", &hash.to_hex()[..24]));
        if !path.exists() {
            write(&path, bytes)?;
        }
        Ok(Part { path, unit: self.objects.get(&hash).copied() })
    }

    /// Our builds of the program lie elsewhere, and must find its shared libraries all the same.
    fn anchored(&self, argument: &Argument) -> Argument {
        let mut argument = argument.clone();
        let home = std::path::absolute(self.program.with_file_name(".")).unwrap_or_default();
        let paths = argument.text().filter(|it| it.contains("$ORIGIN"));
        if let Some(paths) = paths.map(|it| it.replace("$ORIGIN", &home.to_string_lossy())) {
            argument.set_value(paths);
        }
        argument
    }

    fn is_fresh(&self, path: &Path) -> bool {
        path.metadata().and_then(|it| it.modified()).is_ok_and(|time| time >= self.started)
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

/// A build folder may lie anywhere, so only what belongs to the system or a compiler is ruled out.
fn may_be_the_projects(path: &Path) -> bool {
    let is_runtime = |folder: &Path| RUNTIME_FOLDERS.iter().any(|it| folder.ends_with(it));
    let is_system = SYSTEM_FOLDERS.iter().any(|it| path.starts_with(it));
    relative(path).is_relative() || !(is_system || path.ancestors().any(is_runtime))
}

/// A compiler may be told to write to a device or a pipe.
fn read_regular(path: &Path) -> Option<Vec<u8>> {
    path.is_file().then(|| fs::read(path).ok())?
}
