//! What each program of a test loads and writes, and how it ends.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use super::Logging;
use super::calls::Call;
use super::copy::TreeCopy;
use crate::protocol::Spawn;
use crate::watch::{Exec, tracer};
use crate::{Command, Ending, Invocation, Tool};

#[derive(Debug, Default)]
pub struct TestLog {
    /// Each comes after the one that started it.
    pub processes: Vec<TestProcess>,
    /// Whether it ran a compile or a link.
    pub builds: bool,
    /// A hash of each file that it wrote and left.
    pub written: BTreeMap<PathBuf, u64>,
}

#[derive(Debug)]
pub struct TestProcess {
    pub command: Command,
    pub parent: Option<usize>,
    /// Its executable and shared libraries, by their paths in the tree itself.
    pub loaded: BTreeSet<PathBuf>,
    /// With its stdout, if that is a file.
    pub opened_to_write: BTreeSet<PathBuf>,
    /// `None` if it was still running.
    pub ending: Option<Ending>,
}

/// The log is a row of these, so that a run which is killed leaves all that was seen.
#[derive(Serialize, Deserialize)]
enum Record {
    Start(Spawn, Option<usize>),
    Load(usize, PathBuf),
    Open(usize, PathBuf),
    End(usize, Ending),
    Build,
    Left(PathBuf, u64),
}

impl TestLog {
    pub fn read(file: &Path) -> io::Result<Self> {
        let (bytes, mut log) = (fs::read(file)?, Self::default());
        let mut rest = &bytes[..];
        while let Ok((record, after)) = postcard::take_from_bytes(rest) {
            log.add(record);
            rest = after;
        }
        Ok(log)
    }

    fn add(&mut self, record: Record) -> Option<()> {
        match record {
            Record::Start(Spawn { argv, cwd, env, .. }, parent) => {
                let mut command = Command::new(argv).in_dir(cwd);
                command.env = env;
                let (loaded, opened_to_write, ending) = Default::default();
                self.processes.push(TestProcess {
                    command,
                    parent,
                    loaded,
                    opened_to_write,
                    ending,
                });
            }
            Record::Load(at, path) => _ = self.processes.get_mut(at)?.loaded.insert(path),
            Record::Open(at, path) => _ = self.processes.get_mut(at)?.opened_to_write.insert(path),
            Record::End(at, ending) => self.processes.get_mut(at)?.ending = Some(ending),
            Record::Build => self.builds = true,
            Record::Left(path, hash) => _ = self.written.insert(path, hash),
        }
        Some(())
    }

    /// The process at `first`, and all beneath it.
    pub fn family(&self, first: usize) -> impl Iterator<Item = &TestProcess> {
        let mut members = BTreeSet::from([first]);
        self.processes.iter().enumerate().skip(first).filter_map(move |(at, process)| {
            let belongs = at == first || process.parent.is_some_and(|it| members.contains(&it));
            belongs.then(|| members.insert(at)).map(|_| process)
        })
    }
}

pub(super) struct Logger<'a> {
    file: File,
    stops_at_build: bool,
    copy: Option<&'a TreeCopy>,
    count: usize,
    /// The number of the program that each thread runs.
    running: HashMap<Pid, usize>,
    /// The programs that each process has been. All of them end with it.
    own: HashMap<Pid, Vec<usize>>,
    opened: BTreeSet<PathBuf>,
}

impl<'a> Logger<'a> {
    pub fn new(logging: &Logging, copy: Option<&'a TreeCopy>) -> io::Result<Self> {
        let (file, stops_at_build) = (File::create(&logging.file)?, logging.stops_at_build);
        let (count, running, own, opened) = Default::default();
        Ok(Self { file, stops_at_build, copy, count, running, own, opened })
    }

    pub fn note_thread(&mut self, thread: Pid) {
        let (process, parent) = tracer::kin(thread);
        let maker = if process == thread { parent } else { Some(process) };
        let program = maker.and_then(|it| self.running.get(&it).copied());
        self.running.extend(program.map(|it| (thread, it)));
    }

    /// Says whether the test may go on.
    pub fn note_exec(&mut self, process: Pid) -> io::Result<bool> {
        let Some(exec) = Exec::read(process, None) else { return Ok(true) };
        let (Command { argv, env, .. }, number) = (exec.command(), self.count);
        let parent = self.running.insert(process, number);
        self.own.entry(process).or_default().push(number);
        self.count += 1;
        let spawn = Spawn { argv, cwd: exec.cwd.clone().into(), env, stdin: None };
        self.put(&Record::Start(spawn, parent))?;
        self.note_load(number, &exec.exe)?;
        let output = fs::read_link(format!("/proc/{process}/fd/1"));
        output
            .ok()
            .filter(|it| it.is_absolute())
            .map(|it| self.note_open(number, it))
            .transpose()?;
        let builds = is_build(&exec);
        if builds {
            self.put(&Record::Build)?;
        }
        Ok(!(builds && self.stops_at_build))
    }

    pub fn note_call(&mut self, thread: Pid, call: &Call) -> io::Result<()> {
        let Some(&number) = self.running.get(&thread) else { return Ok(()) };
        if let Some(path) = call.mapped() {
            self.note_load(number, &path)?;
        }
        call.written().map_or(Ok(()), |path| self.note_open(number, path))
    }

    fn note_open(&mut self, number: usize, path: PathBuf) -> io::Result<()> {
        let path = self.copy.map_or(path.clone(), |copy| copy.original(&path));
        let is_passing = ["/dev", "/proc", "/sys"].iter().any(|it| path.starts_with(it))
            || std::env::var_os("TMPDIR").is_some_and(|it| path.starts_with(it));
        if !is_passing {
            self.put(&Record::Open(number, path.clone()))?;
            self.opened.insert(path);
        }
        Ok(())
    }

    pub fn note_end(&mut self, thread: Pid, ending: &Ending) -> io::Result<()> {
        self.running.remove(&thread);
        let programs = self.own.remove(&thread).unwrap_or_default();
        programs.into_iter().try_for_each(|it| self.put(&Record::End(it, ending.clone())))
    }

    pub fn finish(mut self) -> io::Result<()> {
        for path in std::mem::take(&mut self.opened) {
            let seen = self.copy.and_then(|it| it.redirect(&path)).unwrap_or(path.clone());
            if let Some(hash) = seen.is_file().then(|| hash_of(&seen).ok()).flatten() {
                self.put(&Record::Left(path, hash))?;
            }
        }
        Ok(())
    }

    fn note_load(&mut self, number: usize, path: &Path) -> io::Result<()> {
        let path = match self.copy {
            // The kernel finds a script's interpreter itself, so that is not the one in the view.
            Some(copy) if copy.is_in_tree(path) => path.with_added_extension("outside the view"),
            Some(copy) => copy.original(path),
            None => path.into(),
        };
        self.put(&Record::Load(number, path))
    }

    fn put(&mut self, record: &Record) -> io::Result<()> {
        self.file.write_all(&postcard::to_stdvec(record).map_err(io::Error::other)?)
    }
}

/// Build tools also ask a compiler for its version and the like.
fn is_build(exec: &Exec) -> bool {
    let read = |tool| Invocation::read_as(tool, &exec.command());
    match exec.tool() {
        Some(Tool::Clang) => read(Tool::Clang).has("c"),
        Some(Tool::Cc1) => read(Tool::Cc1).makes_code(),
        Some(Tool::Rustc) => read(Tool::Rustc).has("emit") && !read(Tool::Rustc).has("print"),
        Some(Tool::Linker) => read(Tool::Linker).has("o"),
        _ => false,
    }
}

fn hash_of(path: &Path) -> io::Result<u64> {
    let (mut file, mut hasher, mut buffer) = (File::open(path)?, DefaultHasher::new(), [0; 8192]);
    while let length @ 1.. = file.read(&mut buffer)? {
        hasher.write(&buffer[..length]);
    }
    Ok(hasher.finish())
}
