//! What a script was seen to run.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::external::CANDIDATE;
use crate::tree::Tree;
use crate::{Cancel, Command, Format, Invocation, PLACEHOLDER, Pool, Run, Tool, Toolchain};

/// Programs that only read, so running them outside their script does no harm.
const CHECKERS: [&str; 2] = ["grep", "FileCheck"];
/// How the names of variables for the loader and for malloc begin.
const LOADER_VARIABLES: [&str; 3] = ["LD_", "MALLOC_", "GLIBC_TUNABLES"];

const GLANCE: Duration = Duration::from_millis(2);
/// A script that starts its compiler later than this has other work to do first.
const LONGEST_WATCH: Duration = Duration::from_millis(500);

/// One process of a run. The candidate's path is spelled `{}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observed {
    pub exe: OsString,
    pub argv: Vec<OsString>,
    pub cwd: OsString,
    /// What the test has set of the variables that change how a compiler loads or allocates.
    pub env: Vec<(OsString, OsString)>,
    /// Where each stream leads: a path, or a name such as `pipe:[7]`.
    pub stdin: OsString,
    pub stdout: OsString,
    pub stderr: OsString,
    /// It reads the candidate, and that is MLIR.
    pub reads_mlir: bool,
}

/// The `grep` or `FileCheck` that a script pipes its compiler into.
#[derive(Clone, Debug)]
pub struct Checker {
    pub(crate) command: Command,
    /// Whether the module or code that the compiler makes goes down the pipe.
    pub reads_product: bool,
    reads_stdout: bool,
    reads_stderr: bool,
}

impl Run {
    /// The last opt or llc command seen reading the candidate itself. Scripts check a candidate
    /// with other commands first, and try the failing one last.
    pub fn observed_command(&self) -> Option<Command> {
        let mut compilers = self.observed.iter().rev().filter_map(Observed::compiler);
        let command = compilers.find(|command| Invocation::parse(command).is_opt_or_llc())?;
        Some(Command { env: Vec::new(), ..command })
    }

    /// The same with [`Observed::env`], to run in its place. A clang that only compiles counts too.
    pub fn observed_compiler(&self) -> Option<Command> {
        self.observed_compilers().next()
    }

    /// The last one first.
    pub fn observed_compilers(&self) -> impl Iterator<Item = Command> {
        self.observed.iter().rev().filter_map(Observed::compiler)
    }

    /// The limit of a `timeout` around the last compiler, if the script has outlasted it.
    pub fn observed_timeout(&self) -> Option<Duration> {
        let compiler = self.observed.iter().rfind(|seen| seen.compiler().is_some())?;
        let wrapper = self.observed.iter().rfind(|seen| {
            Path::new(&seen.exe).ends_with("timeout") && seen.argv.ends_with(&compiler.argv)
        })?;
        let word = wrapper.argv[..wrapper.argv.len() - compiler.argv.len()].last()?.to_str()?;
        let (number, unit) = word.split_at(word.trim_end_matches(['s', 'm', 'h']).len());
        let unit = 60f64.powi(["", "m", "h"].iter().position(|it| *it == unit).unwrap_or(0) as i32);
        let limit = Duration::try_from_secs_f64(number.parse::<f64>().ok()? * unit).ok()?;
        (!limit.is_zero() && limit <= self.wall).then_some(limit)
    }

    /// The LLVM that read the candidate, or else the first that ran at all.
    pub fn observed_toolchain(&self) -> Option<Toolchain> {
        let readers = self.observed.iter().rev().filter(|seen| seen.reads_candidate());
        readers.chain(&self.observed).find_map(|seen| Toolchain::of_program(Path::new(&seen.exe)))
    }

    /// What reads [`Self::observed_compiler`], if its exit status is all that the script gets of it.
    pub fn observed_checker(&self) -> Option<Checker> {
        let script = self.observed.first()?;
        let compiler = self.observed.iter().rfind(|seen| seen.compiler().is_some())?;
        let checker = self.observed.iter().find(|seen| {
            Path::new(&seen.exe)
                .file_name()
                .is_some_and(|name| CHECKERS.iter().any(|it| name == *it))
                && seen.stdin.as_bytes().starts_with(b"pipe:")
                && [&compiler.stdout, &compiler.stderr].contains(&&seen.stdin)
                && (seen.stdout == script.stdout || seen.stdout == "/dev/null")
                && !seen.reads_candidate()
        })?;
        let reads_stdout = checker.stdin == compiler.stdout;
        Some(Checker {
            command: checker.command(),
            reads_product: reads_stdout && Invocation::parse(&compiler.command()).prints_product(),
            reads_stdout,
            reads_stderr: checker.stdin == compiler.stderr,
        })
    }
}

impl Pool {
    /// Watches the tests that are running for a compiler on a candidate, until `stop`.
    pub fn await_compiler(&self, stop: &Cancel) -> Option<Command> {
        let is_candidate = |path: &Path| {
            path.starts_with(self.temp_dir()) && path.file_stem().is_some_and(|it| it == CANDIDATE)
        };
        let (mut tree, start) = (Tree::default(), Instant::now());
        while !stop.is_cancelled() && start.elapsed() < LONGEST_WATCH {
            std::thread::sleep(GLANCE);
            for mut seen in tree.descendants().iter().filter_map(|process| process.observe()) {
                seen.mark_candidate(is_candidate);
                if let Some(command) = seen.compiler() {
                    return Some(command);
                }
            }
        }
        None
    }
}

impl Checker {
    /// What it would have read from an in-process run of the compiler.
    pub(crate) fn input(&self, run: &Run) -> Vec<u8> {
        let streams = [
            self.reads_stderr.then_some(&run.stderr),
            self.reads_stdout.then_some(&run.stdout),
            run.output.as_ref().filter(|_| self.reads_product),
        ];
        streams.into_iter().flatten().flatten().copied().collect()
    }
}

impl Observed {
    fn reads_candidate(&self) -> bool {
        self.stdin == PLACEHOLDER || self.argv.iter().any(|word| word == PLACEHOLDER)
    }

    fn command(&self) -> Command {
        let argv = [&self.exe].into_iter().chain(self.argv.iter().skip(1));
        let reads = self.reads_mlir.then_some(Format::Mlir);
        Command { env: self.env.clone(), reads, ..Command::new(argv).in_dir(&self.cwd) }
    }

    /// The command, if this is a compiler reading the candidate itself.
    fn compiler(&self) -> Option<Command> {
        let command = self.reads_candidate().then(|| self.command())?;
        let parsed = Invocation::parse(&command);
        let is_compiler = match parsed.tool.filter(|_| !parsed.is_wrapped())? {
            Tool::Opt | Tool::Llc | Tool::Cc1 | Tool::MlirOpt => true,
            // A link needs other files, which the script may have removed.
            Tool::Clang => ["c", "S", "E", "fsyntax-only"].iter().any(|it| parsed.has(it)),
            _ => false,
        };
        is_compiler.then(|| {
            Invocation::read(&command).without_empty_options().reading_candidate().command()
        })
    }

    /// The part of a process's environment that goes into [`Self::env`].
    pub(crate) fn telling(env: HashMap<OsString, OsString>) -> Vec<(OsString, OsString)> {
        let mut env = Vec::from_iter(env);
        env.retain(|(name, value)| {
            let is_known = |name: &[u8]| {
                name.ends_with(b"SAN_OPTIONS")
                    || LOADER_VARIABLES.iter().any(|it| name.starts_with(it.as_bytes()))
            };
            is_known(name.as_bytes()) && std::env::var_os(name).as_ref() != Some(value)
        });
        env.sort();
        env
    }

    pub(crate) fn mark_candidate(&mut self, is_candidate: impl Fn(&Path) -> bool) {
        let words = self.argv.iter_mut().chain([&mut self.stdin]);
        for word in words.filter(|it| is_candidate(Path::new(it))) {
            self.reads_mlir |= Format::named(Path::new(word)).is_some_and(Format::is_mlir);
            *word = PLACEHOLDER.into();
        }
    }
}
