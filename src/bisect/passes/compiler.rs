//! opt or llc with a list of flags, as a program or inside libLLVM.

use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use interestingness::{Command, Pipeline, Test, Tool, Toolchain};

use super::error::{Error, Result};
use super::flags::{Flags, Help};
use super::session::Session;

#[derive(Clone)]
pub struct Compiler {
    pub tool: Tool,
    pub flags: Flags,
    host: Host,
    help: Arc<OnceLock<Help>>,
}

#[derive(Clone)]
enum Host {
    /// The program, after any wrapper such as `env` or `valgrind`.
    Program(Command),
    Library(Toolchain),
}

impl Compiler {
    pub fn of_command(session: &Session, command: &Command) -> Result<Self> {
        let named = command.argv.iter().enumerate().find_map(|(at, word)| {
            let tool = Command::new([word]).tool()?;
            matches!(tool, Tool::Opt | Tool::Llc).then_some((at, tool))
        });
        let named = named.filter(|(at, _)| *at == 0 || command.tool().is_none());
        let (at, tool) = named.unwrap_or((0, Tool::Opt));
        let mut program = command.clone();
        let arguments = program.argv.split_off(at + 1).into_iter().map(|word| {
            word.into_string().map_err(|word| Error::NotUtf8(word.display().to_string()))
        });
        let flags = Flags::parse(arguments.collect::<Result<Vec<_>>>()?);
        let mut compiler = Self::new(tool, flags, Host::Program(program));
        if named.is_none() {
            // A fork may rename its tools.
            let overview = &compiler.help(session)?.overview;
            compiler.tool = match overview {
                text if text.contains("modular optimizer") => Tool::Opt,
                text if text.contains("system compiler") => Tool::Llc,
                _ => return Err(Error::NotOptOrLlc(command.argv[0].display().to_string())),
            };
        }
        Ok(compiler)
    }

    /// The optimiser, the code generator or both, in the order they run.
    pub fn of_pipeline(toolchain: &Toolchain, pipeline: &Pipeline) -> Vec<Self> {
        [(Tool::Opt, pipeline.opt_args()), (Tool::Llc, pipeline.llc_args())]
            .into_iter()
            .filter_map(|(tool, arguments)| {
                Some(Self::new(tool, Flags::parse(arguments?), Host::Library(toolchain.clone())))
            })
            .collect()
    }

    fn new(tool: Tool, flags: Flags, host: Host) -> Self {
        Self { tool, flags, host, help: Arc::default() }
    }

    pub fn with(&self, flag: &str) -> Self {
        self.with_flags(self.flags.with(flag))
    }

    pub fn without(&self, names: &[&str]) -> Self {
        self.with_flags(self.flags.without(names))
    }

    pub fn with_flags(&self, flags: Flags) -> Self {
        Self { flags, ..self.clone() }
    }

    /// Runs only the first `limit` optional passes.
    pub fn limited(&self, limit: u64) -> Self {
        self.with(&limit_flag(limit))
    }

    /// Makes opt print its result as text.
    pub fn printing(&self) -> Self {
        match self.tool {
            Tool::Opt => self.without(&["disable-output"]).with("-S"),
            _ => self.clone(),
        }
    }

    pub fn toolchain(&self) -> Option<Toolchain> {
        match &self.host {
            Host::Program(command) => Toolchain::of_program(Path::new(command.argv.last()?)),
            Host::Library(toolchain) => Some(toolchain.clone()),
        }
    }

    pub fn is_library(&self) -> bool {
        matches!(self.host, Host::Library(_))
    }

    /// The same LLVM's `tool` as a program, if it ships one, with the same flags.
    pub fn program(&self, session: &Session, tool: Tool) -> Option<Self> {
        if tool == self.tool && !self.is_library() {
            return Some(self.clone());
        }
        let path = session.toolchain.as_ref()?.tool(program_name(tool))?;
        Some(Self::new(tool, self.flags.clone(), Host::Program(Command::new([path]))))
    }

    /// The optimiser of the library that this compiler runs in.
    pub fn library_optimiser(&self) -> Option<Self> {
        self.is_library().then(|| Self { tool: Tool::Opt, ..self.clone() })
    }

    /// Empty for a library that comes without its programs.
    pub fn help(&self, session: &Session) -> Result<&Help> {
        if let Some(help) = self.help.get() {
            return Ok(help);
        }
        let mut text = String::new();
        if let Some(program) = self.program(session, self.tool) {
            let asking = program.with_flags(Flags::default()).with("--help-hidden");
            text = session.compile_whole(&asking, b"")?.printed();
        }
        Ok(self.help.get_or_init(|| Help::parse(&text)))
    }

    pub fn test(&self) -> Result<Test> {
        self.test_writing("/dev/null")
    }

    pub fn test_writing(&self, output: &str) -> Result<Test> {
        match &self.host {
            Host::Program(program) => Ok(Test::Command(self.command(program, output))),
            Host::Library(toolchain) => {
                let mut flags = self.flags.clone();
                if self.tool == Tool::Opt && !flags.has("passes") {
                    flags = flags.with("-passes=verify");
                }
                let program = Command::new([program_name(self.tool)]);
                let command = self.with_flags(flags).command(&program, output);
                let pipeline = Pipeline::from_command(&command)
                    .ok_or_else(|| Error::NotInProcess(self.flags.0.join(" ")))?;
                Ok(Test::InProcess(toolchain.clone(), pipeline))
            }
        }
    }

    /// What a user types to run this on `input`. `None` if a library cannot do it.
    pub fn invocation(&self, input: &Path, output: &str) -> Option<Command> {
        let (mut argv, program) = match &self.host {
            Host::Program(program) => (environment_prefix(program), program.clone()),
            Host::Library(toolchain) => {
                self.test().ok()?;
                (super::replay::prefix(toolchain, input), Command::new([program_name(self.tool)]))
            }
        };
        let command = self.command(&program, output);
        if self.is_library() {
            argv.extend(command.argv.into_iter().filter(|word| word != "{}"));
        } else {
            argv.extend(command.argv_for(input));
        }
        Some(Command::new(argv))
    }

    fn command(&self, program: &Command, output: &str) -> Command {
        let mut command = program.clone();
        command.argv.extend(self.flags.0.iter().map(OsString::from));
        command.argv.push("{}".into());
        let goes_there_unasked = self.tool == Tool::Opt && output == "-";
        if !self.flags.has("disable-output") && !goes_there_unasked {
            command.argv.extend(["-o".into(), output.into()]);
        }
        command
    }
}

pub fn limit_flag(limit: u64) -> String {
    format!("-opt-bisect-limit={limit}")
}

fn program_name(tool: Tool) -> &'static str {
    if tool == Tool::Opt { "opt" } else { "llc" }
}

fn environment_prefix(program: &Command) -> Vec<OsString> {
    let settings =
        program.env.iter().map(|(name, value)| [name.clone(), value.clone()].join("=".as_ref()));
    (!program.env.is_empty()).then(|| "env".into()).into_iter().chain(settings).collect()
}
