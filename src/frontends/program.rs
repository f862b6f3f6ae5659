//! From a clang or rustc command that makes a program to one module, and the opt and llc commands
//! that stand for the compile.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use interestingness::{Behaviour, Command, Invocation, Tool, Toolchain, find_program};
use ir::{Bytes, Module, Symbol};

use super::Capture;
use super::clang::{exact_pipeline, list_jobs};
use crate::bugs::wrong_code::kept_apart;
use crate::case::Refused;

/// What clang links as it is.
const LINKED_ENDINGS: [&str; 3] = ["o", "a", "so"];

pub struct Translation {
    pub module: Bytes,
    /// The usual pipeline, and then the exact one.
    pub opts: Vec<Invocation>,
    pub llc: Invocation,
    pub libraries: Vec<OsString>,
    pub toolchain: Toolchain,
    /// The first line of `--version`.
    pub compiler: String,
    /// Each source file, with the functions that it defines.
    pub sources: Vec<(String, Vec<Symbol>)>,
}

impl Capture<'_> {
    /// With `has_lines`, the module says which source line each instruction comes from.
    pub fn program(&self, typed: &Invocation, has_lines: bool) -> Result<Translation> {
        let compiler = self.located(typed)?;
        match compiler.tool {
            Some(Tool::Rustc) => self.rust_program(&compiler, has_lines),
            _ => self.clang_program(&compiler, has_lines),
        }
    }

    /// What the program does when the compiler itself builds it.
    pub fn own_behaviour(&self, typed: &Invocation) -> Result<Behaviour> {
        let program = self.pool.temp_dir().join("own-program");
        let compiler = self.located(typed)?.without(&["o", "c", "S", "emit", "out-dir"]);
        self.succeed(&compiler.and(["-o".as_ref(), program.as_os_str()]).command())?;
        Ok(Behaviour::of(&self.exec(&Command::new([program]), &self.options())?))
    }

    fn located(&self, typed: &Invocation) -> Result<Invocation> {
        let typed = typed.without_caches();
        let asked = self.asked.as_ref().and_then(|it| it.tool(typed.program().to_str()?));
        Ok(typed.with_program(asked.map_or_else(|| find_program(typed.program().as_ref()), Ok)?))
    }

    fn clang_program(&self, driver: &Invocation, has_lines: bool) -> Result<Translation> {
        let lines = (has_lines && !driver.has("g")).then_some("-gline-tables-only");
        let (mut jobs, _) = list_jobs(self, &driver.and(lines))?;
        jobs.retain(Invocation::makes_code);
        let Some(first) = jobs.first() else { bail!("this command compiles no source file") };
        let toolchain = self.asked.clone().or_else(|| Toolchain::of_program(first.program()));
        let toolchain = toolchain.context("cannot tell clang's LLVM; name it with --llvm")?;
        let (mut units, mut sources) = (Vec::new(), Vec::new());
        for job in &jobs {
            let path = self.pool.temp_dir().join("unit.ll");
            let front_end = job.and(["-disable-llvm-passes"]).writing_ir(&path);
            self.succeed(&front_end.without(&["emit-llvm-uselists"]).command())?;
            let unit =
                Module::read(fs::read(&path).context("cannot read the IR that clang wrote")?)?;
            let source = job.inputs().last().unwrap_or(Path::new("")).display().to_string();
            sources.push((source, unit.definitions().map(|function| function.symbol).collect()));
            units.push(unit);
        }
        let pipelines = [Some(first.usual_pipeline()), exact_pipeline(self, first)?];
        let is_linked = |argument: &&interestingness::Argument| match argument.name() {
            "" => Path::new(&argument.words()[0])
                .extension()
                .is_some_and(|it| LINKED_ENDINGS.iter().any(|known| it == *known)),
            name => ["l", "L", "Xlinker", "pthread"].contains(&name) || name.starts_with("Wl,"),
        };
        let [llc, _] = first.job_as_llc();
        Ok(Translation {
            module: self.joined(&units, &toolchain)?,
            opts: pipelines.iter().flatten().map(|passes| first.job_as_opt(passes)).collect(),
            llc,
            libraries: driver
                .arguments
                .iter()
                .filter(is_linked)
                .flat_map(|it| it.words())
                .cloned()
                .collect(),
            toolchain,
            compiler: self.first_line(&driver.asking("--version"))?,
            sources,
        })
    }

    fn joined(&self, units: &[Module], toolchain: &Toolchain) -> Result<Bytes> {
        if let [only] = units {
            return Ok(only.print().into());
        }
        let linker = toolchain.tool("llvm-link");
        let linker = linker
            .with_context(|| format!("several files need llvm-link, which {toolchain} lacks"))?;
        let output = self.pool.temp_dir().join("joined.ll");
        let mut command = Command::new([&*linker, "-S".as_ref(), "-o".as_ref(), &output]);
        for (number, text) in kept_apart(units).iter().enumerate() {
            let path = self.pool.temp_dir().join(format!("unit-{number}.ll"));
            fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
            command.argv.push(path.into());
        }
        self.succeed(&command)?;
        Ok(fs::read(output).context("cannot read what llvm-link wrote")?.into())
    }

    fn rust_program(&self, rustc: &Invocation, has_lines: bool) -> Result<Translation> {
        let path = self.pool.temp_dir().join("crate.ll");
        let front_end =
            rustc.without(&["o", "out-dir", "emit", "Ccodegen-units", "Cincremental", "Clto"]);
        let front_end = front_end
            .and(["-Cno-prepopulate-passes", "-Ccodegen-units=1", "--emit=llvm-ir"])
            .and(has_lines.then_some("-Cdebuginfo=1"))
            .and(["-o".as_ref(), path.as_os_str()]);
        self.succeed(&front_end.command())?;
        let toolchain = match &self.asked {
            Some(asked) => asked.clone(),
            None => {
                Toolchain::of_sysroot(self.first_line(&rustc.asking("--print=sysroot"))?.into())
                    .context("cannot find rustc's LLVM; name it with --llvm")?
            }
        };
        let source = rustc.inputs().next().map(|path| (path.display().to_string(), Vec::new()));
        Ok(Translation {
            module: fs::read(&path).context("cannot read the IR that rustc wrote")?.into(),
            opts: vec![rustc.rustc_as_opt("default")],
            llc: rustc.rustc_as_llc(),
            libraries: Vec::new(),
            toolchain,
            compiler: self.first_line(&rustc.asking("--version"))?,
            sources: Vec::from_iter(source),
        })
    }

    fn succeed(&self, command: &Command) -> Result<()> {
        let run = self.exec(command, &self.patient_options())?;
        ensure!(run.success(), Refused::of(&run));
        Ok(())
    }
}
