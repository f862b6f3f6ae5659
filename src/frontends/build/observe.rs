//! Watches a build, to learn its links and the compiles that go into them.

use std::cell::Cell;
use std::fs;
use std::ops::ControlFlow::{Break, Continue};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use interestingness::{Command, Ending, Exec, Invocation, Seen, Tool, Usage, Watcher, quote};
use signal_hook::consts::SIGKILL;

use super::inputs;
use crate::case::{Built, Context, Link, Maker, Product, Unit, Verbosity, Watched};
use crate::frontends::lld::members;
use crate::trouble::{Result, check_interrupt, interrupt};

/// A test is stopped as a whole when none of its programs ends for this many times `--timeout`.
const MOST_IDLE_TIMEOUTS: u32 = 10;
const RUST_OBJECT: &str = ".rcgu.o";
/// Only the object that rustc adds for the default allocator names these functions.
const ALLOCATOR_SHIM: &[u8] = b"__rdl_";

/// Runs the command as it was given. Forcing it, as `make -B` does, would remake files that the
/// user has edited since they were made.
pub fn build(cx: &Context, command: &Command, role: Watched, built: &mut Built) -> Result<()> {
    let known = built.links.len();
    watch(cx, command, role, |seen| {
        built.ran.insert(seen.exec.exe.clone());
        note(built, &seen.exec)
    })?;
    (known..built.links.len()).try_for_each(|link| keep_crates_apart(cx, built, link))
}

/// No crate can be swapped once rustc has merged them. So the last one is compiled again, and
/// leaves that work to the linker. If that is no lld, the link stays as it was.
fn keep_crates_apart(cx: &Context, built: &mut Built, link: usize) -> Result<()> {
    let mut units = built.links[link].units().into_iter().map(|it| &built.units[it]);
    let Some(unit) = units.find(|it| it.merges_crates).cloned() else { return Ok(()) };
    let (known_units, known_links) = (built.units.len(), built.links.len());
    let (compile, folder) = (unit.compile.and(["-Clinker-plugin-lto"]), cx.new_folder()?);
    let command = compile.and(["--out-dir".as_ref(), folder.as_os_str()]).command();
    watch(&cx.quieter(), &command, Watched::Test, |seen| note(built, &seen.exec))?;
    built.units[known_units..].iter_mut().for_each(|it| it.typed.clone_from(&unit.typed));
    if let Some(apart) = built.links.split_off(known_links).pop() {
        let product = built.links[link].product.clone();
        built.links[link] = Arc::new(Link { product, ..Link::clone(&apart) });
    }
    Ok(())
}

/// Runs the build, and gives each compile that it made with the CPU time that it took.
pub fn compiles(cx: &Context, command: &Invocation) -> Result<Vec<(Duration, Invocation)>> {
    let mut compiles = Vec::new();
    watch(cx, &command.command(), Watched::Build, |Seen { exec, cpu, .. }| {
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
fn watch(
    cx: &Context,
    command: &Command,
    role: Watched,
    mut note: impl FnMut(Seen) -> Result<()>,
) -> Result<()> {
    let (is_shown, progress) = (cx.verbosity > Verbosity::Quiet, Cell::new(Instant::now()));
    let limit = |exec: &Exec, usage: Usage| {
        if exec.tool().is_some() {
            progress.set(Instant::now());
        }
        let (is_test, idle) =
            (role == Watched::Test && exec.tool().is_none(), progress.get().elapsed());
        // The script around a program that hangs may have files to put back, so it goes on.
        let hangs = usage.busy > cx.timeout()
            || idle > cx.timeout() * 2
                && std::env::current_dir().is_ok_and(|it| exec.exe.starts_with(it));
        if is_test && hangs {
            cx.warn(format_args!("{} outlasts --timeout, and is killed", exec.exe.display()));
            progress.set(Instant::now());
            return Some(Ending::Signal(SIGKILL));
        }
        (is_test && idle > cx.timeout() * MOST_IDLE_TIMEOUTS).then_some(Ending::TimedOut)
    };
    let watcher = Watcher { is_shown, cancel: interrupt(), limit: &limit };
    // An object from the cache would come with no compile.
    let build = super::located(command, cx)?.with_env("CCACHE_DISABLE", "1");
    let flow = watcher.run(&build, |seen| {
        progress.set(Instant::now());
        match seen.ending {
            Ending::Exit(0) => note(seen).map_or_else(|trouble| Break(Err(trouble)), Continue),
            Ending::TimedOut => {
                cx.warn("the test only waits, and is stopped halfway");
                Break(Ok(()))
            }
            _ => Continue(()),
        }
    })?;
    check_interrupt()?;
    match flow {
        Break(result) => result,
        Continue(ending) if ending == Ending::Exit(0) || role == Watched::Test => Ok(()),
        Continue(ending) => bail!(
            "`{}` ends with {ending}. It must only build: name a test with --run, and give no kind \
             of bug if it is a compiler that fails",
            quote(&command.argv)
        ),
    }
}

fn note(built: &mut Built, exec: &Exec) -> Result<()> {
    match exec.tool() {
        Some(Tool::Clang | Tool::Cc1) => {
            if let Some((unit, object)) = Unit::of_clang(exec) {
                add(built, unit, read_regular(&object));
            }
        }
        Some(Tool::Rustc) => {
            let Some((unit, libraries)) = Unit::of_rustc(exec) else { return Ok(()) };
            let fresh = libraries.iter().filter(|it| built.is_fresh(it));
            let packed: Vec<_> = fresh.filter_map(|it| members(it).ok()).flatten().collect();
            // A static library also holds the objects of every crate that it depends on.
            let own = unit.compile.value("crate-name").unwrap_or_default().to_owned();
            let members = packed.into_iter().filter(|(name, _)| {
                name.to_string_lossy().split(['-', '.']).next() == Some(own.as_str())
            });
            add_crate(built, unit, members);
        }
        Some(Tool::Linker) => note_link(built, exec)?,
        _ => {}
    }
    Ok(())
}

/// A compile that made no new object is no unit.
fn add(built: &mut Built, unit: Unit, objects: impl IntoIterator<Item = Vec<u8>>) {
    let known = built.makers.len();
    for object in objects {
        built.makers.entry(blake3::hash(&object)).or_insert(Maker::Unit(built.units.len()));
    }
    built.units.extend((built.makers.len() > known).then_some(unit));
}

fn add_crate(built: &mut Built, unit: Unit, files: impl Iterator<Item = (PathBuf, Vec<u8>)>) {
    let is_own = |(name, bytes): &(PathBuf, Vec<u8>)| {
        name.to_string_lossy().ends_with(RUST_OBJECT)
            && memchr::memmem::find(bytes, ALLOCATOR_SHIM).is_none()
    };
    add(built, unit, files.filter(is_own).map(|(_, bytes)| bytes));
}

fn note_link(built: &mut Built, exec: &Exec) -> Result<()> {
    let typed = Invocation::read_as(Tool::Linker, &exec.command());
    let output = exec.cwd.join(typed.output().unwrap_or("a.out".as_ref()));
    // A linker that is only asked for its version leaves an old `a.out` alone.
    let Some(product) = built.is_fresh(&output).then(|| Product::read(&output)).flatten() else {
        return Ok(());
    };
    let linker = typed.link_alone();
    // rustc links a program before it ends.
    let rustc = exec.lineage().find(|it| it.tool() == Some(Tool::Rustc));
    if let Some((unit, _)) = rustc.and_then(Unit::of_rustc) {
        let paths = linker.inputs().filter(|it| it.to_string_lossy().ends_with(RUST_OBJECT));
        let files = paths.filter_map(|it| Some((it.to_owned(), read_regular(&exec.cwd.join(it))?)));
        add_crate(built, unit, files);
    }
    let link = Arc::new(inputs::link(built, linker, product)?);
    if ["r", "relocatable", "i", "Ur"].iter().any(|flag| typed.has(flag)) {
        built.makers.entry(link.product.hash).or_insert(Maker::PartialLink(link));
    } else if !link.parts().is_empty() || !link.stale.is_empty() {
        built.links.push(link);
    }
    Ok(())
}

/// A compiler may be told to write to a device or a pipe.
fn read_regular(path: &Path) -> Option<Vec<u8>> {
    path.is_file().then(|| fs::read(path).ok())?
}
