//! A compiler's command line, parsed once. It can be asked and edited, and prints every word that
//! was not edited as it came.

mod argument;
mod cc1;
mod files;
mod harmless;
mod help;
mod linker;
mod passes;
mod response;
mod run_line;
mod rustc;
mod source;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::{Command, Format, Tool};
pub use argument::Argument;
use argument::lists;
pub use help::Help;
pub use passes::{PassTree, without_parameters};

/// Programs that run the rest of their command line.
const WRAPPERS: &str = "env timeout nice time stdbuf taskset setarch prlimit valgrind";
/// Wrappers that only spare a compile, or move it elsewhere.
const CACHES: &str = "ccache sccache distcc icecc";
/// The binary that `LLVM_TOOL_LLVM_DRIVER_BUILD` makes takes its tool as the first argument.
const MULTI_CALL: &str = "llvm";
const PASS_SELECTORS: &str = "passes run-pass start-before start-after stop-before stop-after";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invocation {
    /// `None` for any other program, of whose arguments only `-o` is understood.
    pub tool: Option<Tool>,
    pub arguments: Vec<Argument>,
    /// The folder, the environment, and the words up to the arguments: any wrappers, the program,
    /// and what picks its mode, such as `-cc1` or `+nightly`.
    pub start: Command,
    program_at: usize,
}

impl Invocation {
    /// Reads no file, so a response file stays one argument.
    pub fn parse(command: &Command) -> Self {
        let program_at = first_tool(command).filter(|at| are_wrappers(&command.argv[..*at]));
        Self::parse_from(command, program_at.unwrap_or(0), None)
    }

    /// Like [`Self::parse`], with the words of each response file in its place.
    pub fn read(command: &Command) -> Self {
        let parsed = Self::parse(command);
        parsed.tool.map_or(parsed, |tool| Self::read_as(tool, command))
    }

    /// Like [`Self::read`], for a tool under a name that may not tell it.
    pub fn read_as(tool: Tool, command: &Command) -> Self {
        let (parsed, mut command) = (Self::parse_as(tool, command), command.clone());
        let words = command.argv.split_off(parsed.start.argv.len());
        command.argv.extend(response::expand(tool, parsed.folder(), words));
        Self::parse_as(tool, &command)
    }

    /// For a command that is known to run a tool, behind a wrapper that may be the user's own.
    pub fn behind_any_wrapper(command: &Command) -> Self {
        Self::parse_from(command, first_tool(command).unwrap_or(0), None)
    }

    /// For a tool under a name that does not tell it.
    pub fn parse_as(tool: Tool, command: &Command) -> Self {
        Self::parse_from(command, Self::parse(command).program_at, Some(tool))
    }

    /// The tool under its plain name.
    pub fn of(tool: Tool, words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let words = words.into_iter().map(Into::into);
        Self::parse(&Command::new([tool.name().into()].into_iter().chain(words)))
    }

    fn parse_from(command: &Command, program_at: usize, known: Option<Tool>) -> Self {
        let word = |at: usize| command.argv.get(at).map_or(Path::new(""), Path::new);
        let picks_tool = file_name(word(program_at)) == MULTI_CALL;
        let mut end = program_at + 1 + usize::from(picks_tool);
        let mut tool = known.or(tool_in(command, word(end - 1)));
        if word(end) == "-cc1" {
            (tool, end) = (Some(Tool::Cc1), end + 1);
        } else if tool == Some(Tool::Rustc) && file_name(word(end)).starts_with('+') {
            end += 1;
        }
        let mut start = command.clone();
        let words = start.argv.split_off(end.min(command.argv.len()));
        Self { tool, arguments: Argument::group(tool, &words), start, program_at }
    }

    pub fn command(&self) -> Command {
        let mut command = self.start.clone();
        command.argv.extend(self.arguments.iter().flat_map(Argument::words).cloned());
        command
    }

    /// The words, for people and for JSON.
    pub fn lossy_words(&self) -> Vec<String> {
        self.command().argv.iter().map(|word| word.to_string_lossy().into_owned()).collect()
    }

    pub fn program(&self) -> &Path {
        self.start.argv.get(self.program_at).map_or(Path::new(""), Path::new)
    }

    /// The name that the program has in any toolchain: `llc` for `/usr/bin/llc-19`.
    pub fn plain_name(&self) -> String {
        let name = file_name(self.program());
        let is_version = |suffix: &str| suffix.chars().all(|c| c.is_ascii_digit() || c == '.');
        match (self.tool, name.rsplit_once('-')) {
            (Some(tool @ (Tool::Opt | Tool::Llc | Tool::Cc1)), _) => tool.name().into(),
            (Some(tool), _) if name == MULTI_CALL => tool.name().into(),
            (_, Some((plain, suffix))) if is_version(suffix) => plain.into(),
            _ => name,
        }
    }

    pub fn is_opt_or_llc(&self) -> bool {
        matches!(self.tool, Some(Tool::Opt | Tool::Llc))
    }

    pub fn is_wrapped(&self) -> bool {
        self.program_at > 0
    }

    /// What its relative paths start from.
    pub fn folder(&self) -> &Path {
        self.start.cwd.as_deref().unwrap_or(Path::new(""))
    }

    /// The values of a flag, in order. One without a value gives the empty string.
    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let named = self.arguments.iter().filter(move |it| it.name() == name);
        named.map(|it| it.text().unwrap_or_default())
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        Some(self.arguments.iter().rfind(|it| it.name() == name)?.text().unwrap_or_default())
    }

    pub fn has(&self, name: &str) -> bool {
        self.value(name).is_some()
    }

    /// The flags that go to LLVM's own option parser, each as one word.
    pub fn llvm_flags(&self) -> Vec<String> {
        match self.tool {
            Some(Tool::Opt | Tool::Llc) => {
                let flags = self.arguments.iter().filter(|it| !it.is_file() && it.name() != "o");
                flags.map(|it| it.joined().to_string_lossy().into_owned()).collect()
            }
            Some(Tool::Rustc) => {
                self.values("Cllvm-args").flat_map(str::split_whitespace).map(Into::into).collect()
            }
            _ => self.values("mllvm").map(Into::into).collect(),
        }
    }

    /// The flags of opt or llc that say what the target is.
    pub fn target_flags(&self) -> Vec<String> {
        let flags = self.arguments.iter().filter(|it| lists("mtriple march mcpu mattr", it.name()));
        flags.filter_map(|it| Some(format!("-{}={}", it.name(), it.text()?))).collect()
    }

    /// Whether a flag of this name says which passes run. `-O2` is a whole pipeline only to opt.
    pub fn selects_passes(&self, name: &str) -> bool {
        lists(PASS_SELECTORS, name) || name == "O" && self.tool == Some(Tool::Opt)
    }

    pub fn with_program(&self, program: impl Into<PathBuf>) -> Self {
        let (mut edited, program) = (self.clone(), program.into());
        let named = self.program_at..self.start.argv.len().min(self.program_at + 1);
        if file_name(self.program()) == MULTI_CALL && file_name(&program) != MULTI_CALL {
            edited.start.argv.drain(named.end..self.start.argv.len().min(named.end + 1));
        }
        edited.start.argv.splice(named, [program.into()]);
        edited
    }

    /// Without `ccache` and its like, which would answer from their store or on another machine.
    pub fn without_caches(&self) -> Self {
        let mut command = self.command();
        let rest = command.argv.split_off(self.program_at);
        command.argv.retain(|word| !lists(CACHES, &file_name(word.as_ref())));
        command.argv.extend(rest);
        if command.argv.len() > 1 && lists(CACHES, &file_name(command.program())) {
            command.argv.remove(0);
        }
        Self::parse(&command)
    }

    /// The program with only `question`, such as `--version`, which clang's driver answers.
    pub fn asking(&self, question: &str) -> Command {
        let mut command = self.start.clone();
        command.argv.pop_if(|word| word == "-cc1");
        command.argv.push(question.into());
        command
    }

    /// Adds the words at the end.
    pub fn and(&self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let words: Vec<OsString> = words.into_iter().map(|it| it.as_ref().to_owned()).collect();
        let mut edited = self.clone();
        edited.arguments.extend(Argument::group(self.tool, &words));
        edited
    }

    /// Adds a flag in place of any that it contradicts: LLVM 13 and 14 reject a repeated flag.
    pub fn with(&self, flag: &str) -> Self {
        let added = Argument::group(self.tool, &[flag.into()]);
        let rest = match added[0].name() {
            "stop-before" | "stop-after" => self.without(&["stop-before", "stop-after"]),
            "start-before" | "start-after" => self.without(&["start-before", "start-after"]),
            "run-pass" => self.retaining(|name| !lists(PASS_SELECTORS, name)),
            "passes" => self.retaining(|name| !lists(PASS_SELECTORS, name) && name != "O"),
            own => self.without(&[own]),
        };
        rest.and([flag])
    }

    /// With each pass of `-passes` under its defaults. A level such as `default<O2>` stays.
    pub fn without_pass_parameters(&self) -> Self {
        self.respelling_passes(
            |pass| if pass.contains("<O") { pass } else { without_parameters(pass) },
        )
    }

    /// With what `spell` makes of each pass of `-passes`.
    pub fn respelling_passes(&self, spell: fn(&str) -> &str) -> Self {
        let mut edited = self.clone();
        for argument in edited.arguments.iter_mut().filter(|it| it.name() == "passes") {
            if let Some(tree) = argument.text().and_then(PassTree::parse) {
                argument.set_value(tree.respelled(spell));
            }
        }
        edited
    }

    /// Adds LLVM flags in the way that the tool takes them.
    pub fn with_llvm_flags(&self, flags: &[String]) -> Self {
        self.and(flags.iter().flat_map(|flag| self.spell_llvm_flag(flag)))
    }

    pub fn spell_llvm_flag(&self, flag: &str) -> Vec<String> {
        match self.tool {
            Some(Tool::Clang | Tool::Cc1 | Tool::Linker) => vec!["-mllvm".into(), flag.into()],
            Some(Tool::Rustc) => vec![format!("-Cllvm-args={flag}")],
            _ => vec![flag.into()],
        }
    }

    pub fn without(&self, names: &[&str]) -> Self {
        self.retaining(|name| !names.contains(&name))
    }

    /// Keeps the arguments whose names pass. A file has the empty name.
    pub fn retaining(&self, keep: impl Fn(&str) -> bool) -> Self {
        self.with_arguments(self.arguments.iter().filter(|it| keep(it.name())).cloned())
    }

    pub fn with_arguments(&self, arguments: impl IntoIterator<Item = Argument>) -> Self {
        Self { arguments: arguments.into_iter().collect(), start: self.start.clone(), ..*self }
    }
}

/// The triple that IR or MIR text names.
pub fn triple_of(module: &[u8]) -> Option<&str> {
    module.split(|byte| *byte == b'\n').find_map(|line| {
        let rest = line.trim_ascii_start().strip_prefix(b"target")?;
        let rest = rest.trim_ascii_start().strip_prefix(b"triple")?;
        str::from_utf8(rest.split(|byte| *byte == b'"').nth(1)?).ok()
    })
}

fn file_name(program: &Path) -> String {
    program.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn tool_in(command: &Command, word: &Path) -> Option<Tool> {
    let reads_mlir = command.reads.is_some_and(Format::is_mlir);
    Tool::of(word).or((reads_mlir && Tool::may_be_mlir_opt(word)).then_some(Tool::MlirOpt))
}

/// The first word that names a tool, and is not a setting or a line for a shell.
fn first_tool(command: &Command) -> Option<usize> {
    command.argv.iter().position(|word| {
        let name = file_name(word.as_ref());
        let is_setting = word.as_encoded_bytes().contains(&b'=');
        !is_setting
            && !name.starts_with('-')
            && !name.contains(char::is_whitespace)
            && (name == MULTI_CALL || tool_in(command, word.as_ref()).is_some())
    })
}

/// Whether the words are wrappers with their own arguments, unlike those of `nice make clang`.
fn are_wrappers(words: &[OsString]) -> bool {
    let is_wrapper =
        |word: &OsString| [WRAPPERS, CACHES].iter().any(|it| lists(it, &file_name(word.as_ref())));
    let is_its_own = |[before, word]: &[OsString; 2]| {
        let text = word.to_string_lossy();
        text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
            || text.contains('=')
            || lists("-s -u -o -C -f --signal setarch", &before.to_string_lossy())
    };
    words.first().is_none_or(is_wrapper)
        && words.array_windows().all(|it| is_wrapper(&it[1]) || is_its_own(it))
}
