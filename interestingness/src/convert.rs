//! Verifying, rewriting and converting modules with the user's LLVM.

use std::io::{self, ErrorKind};
use std::time::Duration;

use crate::protocol::Product;
use crate::{
    Command, Ending, Error, Format, Options, Pipeline, Pool, Rejection, Result, Run, Toolchain,
    outside_signal, rejection,
};

/// The CPU limit when the caller gives none. LLVM reads about 20 MB of text a second.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Validity {
    Valid,
    Invalid(Rejection),
    /// The toolchain has nothing to verify with, or the check was cut short.
    Unknown,
}

impl Pool {
    /// Parses and verifies IR text or bitcode, or MIR with llc's machine verifier.
    pub fn verify(
        &self,
        toolchain: &Toolchain,
        module: &[u8],
        options: &Options,
    ) -> Result<Validity> {
        let options = &with_limit(options);
        let joined = match self.join_unit(toolchain, module) {
            Err(Error::Llvm(why)) => {
                return Ok(Validity::Invalid(Rejection::by_reader(why.as_bytes())));
            }
            joined => joined?,
        };
        let module = joined.as_deref().unwrap_or(module);
        let by_tool = |name, args: &[&str]| {
            let tool = tool_command(toolchain, name, args)?;
            Some(self.filter_as_able(tool, module, options))
        };
        let run = if Format::detect(module) == Format::Mir {
            let mut args = vec!["-x=mir", "-run-pass=none", "-verify-machineinstrs"];
            // Without this, llc refuses MIR that lists its call sites.
            args.push("-emit-call-site-info");
            args.extend(options.mir_flags.iter().map(String::as_str));
            by_tool("llc", &args)
        } else if toolchain.library().is_some() {
            Some(self.compile(toolchain, &Pipeline::default(), None, module, options))
        } else {
            by_tool("opt", &["-passes=verify", "-disable-output"])
        };
        let Some(run) = run.transpose()? else { return Ok(Validity::Unknown) };
        let refusal = match run.ending {
            Ending::Invalid(rejection) => Some(rejection),
            Ending::Exit(0) => rejection(&run.stderr)
                .filter(|found| found.debug_info_only && !options.allow_broken_debug_info),
            Ending::TimedOut | Ending::OutOfMemory | Ending::Cancelled => {
                return Ok(Validity::Unknown);
            }
            _ if outside_signal::that_ended(&run).is_some() => return Ok(Validity::Unknown),
            Ending::Exit(_) | Ending::Signal(_) => Some(Rejection::by_reader(&run.stderr)),
        };
        Ok(refusal.map_or(Validity::Valid, Validity::Invalid))
    }

    /// The text of `module` after `passes`, which may be empty. `None` if LLVM fails on it, as it
    /// may by the user's own bug, or does not know the passes.
    pub fn rewrite(
        &self,
        toolchain: &Toolchain,
        module: &[u8],
        passes: &str,
        options: &Options,
    ) -> Result<Option<Vec<u8>>> {
        let options = &with_limit(options);
        let passes = (!passes.is_empty()).then(|| passes.to_owned());
        let pipeline = Pipeline { passes, ..Pipeline::default() };
        let run = if toolchain.library().is_some() {
            self.compile(toolchain, &pipeline, Some(Product::Text), module, options)
        } else if let Some(mut opt) = tool_command(toolchain, "opt", &["-S"]) {
            opt.argv.extend(pipeline.opt_args().into_iter().flatten().map(Into::into));
            self.filter_as_able(opt, module, options)
        } else {
            return Ok(None);
        };
        match run {
            Ok(run) if run.success() => Ok(run.output),
            Ok(_) | Err(Error::Llvm(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Disassembles bitcode, with the `uselistorder` directives that some bugs depend on.
    pub fn to_text(&self, toolchain: &Toolchain, bitcode: &[u8]) -> Result<Vec<u8>> {
        if let Some(text) = self.join_unit(toolchain, bitcode)? {
            return Ok(text);
        }
        let order = "-preserve-ll-uselistorder";
        self.convert(
            toolchain,
            bitcode,
            Product::OrderedText,
            ("llvm-dis", &[order]),
            &["-S", order],
        )
    }

    /// Assembles text, keeping its use-list order.
    pub fn to_bitcode(&self, toolchain: &Toolchain, text: &[u8]) -> Result<Vec<u8>> {
        self.convert(toolchain, text, Product::Bitcode, ("llvm-as", &[]), &[])
    }

    /// Starts the tool anew where it cannot be forked as `options` ask.
    fn filter_as_able(&self, tool: Command, module: &[u8], options: &Options) -> Result<Run> {
        match self.filter(tool.clone(), module, options) {
            Err(Error::Unforkable { .. }) => {
                self.filter(tool, module, &Options { forked: false, ..options.clone() })
            }
            run => run,
        }
    }

    fn convert(
        &self,
        toolchain: &Toolchain,
        module: &[u8],
        product: Product,
        (tool, args): (&str, &[&str]),
        opt_args: &[&str],
    ) -> Result<Vec<u8>> {
        let options = &with_limit(&Options { allow_broken_debug_info: true, ..Options::default() });
        let tool =
            || tool_command(toolchain, tool, args).or(tool_command(toolchain, "opt", opt_args));
        let run = if toolchain.library().is_some() {
            self.compile(toolchain, &Pipeline::default(), Some(product), module, options)?
        } else if let Some(tool) = tool() {
            self.filter(tool, module, options)?
        } else {
            return Err(Error::NoLlvm(format!("{toolchain} cannot convert bitcode; try --llvm")));
        };
        converted(toolchain, run)
    }

    /// What one of the toolchain's programs makes of `module`.
    pub(crate) fn convert_with(
        &self,
        toolchain: &Toolchain,
        tool: Command,
        module: &[u8],
    ) -> Result<Vec<u8>> {
        converted(toolchain, self.filter(tool, module, &with_limit(&Options::default()))?)
    }
}

fn converted(toolchain: &Toolchain, run: Run) -> Result<Vec<u8>> {
    if run.ending == Ending::Cancelled || outside_signal::that_ended(&run).is_some() {
        let cause = format!("it was stopped by {}", run.ending);
        return Err(Error::io("convert the module")(io::Error::new(ErrorKind::Interrupted, cause)));
    }
    let cause = match run {
        Run { ending: Ending::Exit(0), output: Some(output), .. } => return Ok(output),
        Run { ending: Ending::Invalid(rejection), .. } => rejection.message,
        run => Rejection::by_reader(&run.stderr).message,
    };
    Err(Error::Llvm(format!("{toolchain} cannot convert the module: {cause}")))
}

fn with_limit(options: &Options) -> Options {
    Options {
        cpu_limit: options.cpu_limit.or(Some(PATIENCE)),
        dump_on_timeout: false,
        skip_verify: false,
        ..options.clone()
    }
}

fn tool_command(toolchain: &Toolchain, name: &str, args: &[&str]) -> Option<Command> {
    let mut command = Command::new([toolchain.tool(name)?]);
    command.argv.extend(args.iter().map(Into::into));
    Some(command)
}
