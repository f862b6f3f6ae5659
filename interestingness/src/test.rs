//! What is run on a candidate.

use std::path::Path;
use std::time::Duration;

use crate::{Command, Format, Invocation, Pipeline, Tool, Toolchain};

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    /// A script and its arguments. The candidate goes last.
    Script(Command),
    /// A command that holds [`crate::PLACEHOLDER`].
    Command(Command),
    InProcess(Toolchain, Pipeline),
}

impl Test {
    /// The CPU time after which a compiler hangs, unless the user says otherwise.
    pub const COMPILER_TIMEOUT: Duration = Duration::from_secs(60);

    /// The candidate replaces `{}`, or else the path of `input`, or else goes last.
    pub fn command(command: Command, input: &Path) -> Self {
        let command = Command { reads: Format::named(input), ..command };
        let invocation = Invocation::read(&command).without_empty_options();
        Self::Command(invocation.with_candidate_for(input).command()).on_copies_of(input)
    }

    /// For candidates that are made from the file at `input`, and lie in another folder.
    pub fn on_copies_of(self, input: &Path) -> Self {
        let format = Format::named(input);
        if !matches!(format, Some(Format::Source(_))) {
            return self.reading(format);
        }
        let folder = std::path::absolute(input).ok().map(|it| it.with_file_name(""));
        let folder = folder.filter(|it| includes_from(input, it));
        let test = match (self.invocation(), self, folder) {
            (Some(clang), _, folder) if matches!(clang.tool, Some(Tool::Clang | Tool::Cc1)) => {
                let clang = clang.without_side_files();
                Self::Command(
                    folder.map_or(clang.clone(), |it| clang.including_from(&it)).command(),
                )
            }
            (_, Self::Script(it), Some(folder)) => Self::Script(searching(it, &folder)),
            (_, Self::Command(it), Some(folder)) => Self::Command(searching(it, &folder)),
            (_, test, _) => test,
        };
        test.reading(format)
    }

    /// For candidates that are made from a file of `format`.
    pub fn reading(mut self, format: Option<Format>) -> Self {
        if let Self::Script(command) | Self::Command(command) = &mut self {
            command.reads = format.filter(|it| !it.is_llvm());
        }
        self
    }

    pub fn format_of(&self, candidate: &[u8]) -> Format {
        match self {
            Self::Script(command) | Self::Command(command) => command.format_of(candidate),
            Self::InProcess(..) => Format::detect(candidate),
        }
    }

    /// `invocation` on a candidate: with the toolchain's own tool, or else inside its library.
    pub fn on_toolchain(invocation: &Invocation, toolchain: &Toolchain) -> Option<Self> {
        if let Some(program) = toolchain.tool(&invocation.plain_name()) {
            return Some(Self::Command(invocation.with_program(program).command()));
        }
        toolchain.library()?;
        Some(Self::InProcess(toolchain.clone(), Pipeline::from_command(&invocation.command())?))
    }

    /// The one compile that it is. A script is none, and opt followed by llc is two.
    pub fn invocation(&self) -> Option<Invocation> {
        match self {
            Self::Script(_) => None,
            Self::Command(command) => Some(Invocation::parse(command)),
            Self::InProcess(_, pipeline) => match &pipeline.invocations()[..] {
                [only] => Some(only.on_candidate_quietly()),
                _ => None,
            },
        }
    }

    /// The same kind of test, for an edited [`Self::invocation`]. `None` if libLLVM cannot run it.
    pub fn with_invocation(&self, invocation: &Invocation) -> Option<Self> {
        let command = invocation.command();
        Some(match self {
            Self::InProcess(llvm, _) => {
                Self::InProcess(llvm.clone(), Pipeline::from_command(&command)?)
            }
            _ => Self::Command(command),
        })
    }

    pub fn tool(&self) -> Option<Tool> {
        self.invocation()?.tool
    }

    /// The LLVM that it runs, if that is plain to see.
    pub fn toolchain(&self) -> Option<Toolchain> {
        match self {
            Self::Script(_) => None,
            Self::Command(command) => Toolchain::of_program(command.program()),
            Self::InProcess(toolchain, _) => Some(toolchain.clone()),
        }
    }

    pub fn is_script(&self) -> bool {
        matches!(self, Self::Script(_))
    }

    /// The limit on its first run. A script has none unless one is `given`.
    pub fn timeout(&self, given: Option<Duration>) -> Option<Duration> {
        given.or((!self.is_script()).then_some(Self::COMPILER_TIMEOUT))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Script(_) => "script",
            Self::Command(_) => "command",
            Self::InProcess(..) => "in-process",
        }
    }
}

/// Whether a source has an `#include "..."` of a file in `folder`.
fn includes_from(source: &Path, folder: &Path) -> bool {
    let text = source.is_file().then(|| std::fs::read(source).ok()).flatten().unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    let directives =
        text.lines().filter(|line| line.contains("include") || line.contains("import"));
    directives.filter_map(|line| line.split('"').nth(1)).any(|name| folder.join(name).is_file())
}

/// Any compiler that the command runs also looks for headers in `folder`.
fn searching(command: Command, folder: &Path) -> Command {
    let mut path = folder.as_os_str().to_owned();
    path.extend(std::env::var_os("CPATH").into_iter().flat_map(|rest| [":".into(), rest]));
    command.with_env("CPATH", path)
}
