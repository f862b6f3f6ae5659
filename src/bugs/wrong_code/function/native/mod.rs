//! Runs a backend's code for a function, on many inputs in one process.
//!
//! The interpreter says what each input must lead to. A `script` holds that, a `driver` follows it,
//! and `seen` reads what the driver printed.

mod driver;
mod helpers;
mod machine;
mod script;
mod seen;
mod signature;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use interestingness::{Command, Invocation, Options, Sink, Test};
use interpreter::function::{Behaviour, Input};
use ir::{Module, Symbol};
use object::{Object, ObjectSymbol};
use regex::bytes::Regex;

use crate::bugs::wrong_code::build::{Build, Made, Unbuilt, made};
use crate::bugs::wrong_code::code::text;
use crate::case::{WHOLE_OUTPUT, cannot_start};
use crate::files::write;
use crate::trouble::{Explain, Result};
use driver::{Driver, SCRIPT_FILE};
pub use helpers::is_known_to_backends;
pub use machine::{Machine, Tools};
use script::Script;
pub use seen::Seen;
pub use signature::Signature;

/// The flags of llc that a caller and its callee must share.
const OF_ABI: &str =
    "mtriple march mcpu mattr target-abi float-abi meabi relocation-model code-model filetype o";
/// The interpreter runs no input for more than a few million steps.
const TIME: Duration = Duration::from_millis(400);
const TIME_PER_INPUT: Duration = Duration::from_millis(2);
const MOST_KEPT_DRIVERS: usize = 256;

/// Links and runs code. The many candidates of a reduction need few drivers, so those are kept.
pub struct Runner {
    pub tools: Tools,
    drivers: Mutex<HashMap<blake3::Hash, Arc<Vec<u8>>>>,
}

/// A module's code, linked with its driver.
pub struct Program {
    build: Build,
    driver: Driver,
    command: Command,
    _folder: tempfile::TempDir,
}

impl Runner {
    pub fn new(tools: Tools) -> Self {
        Self { tools, drivers: Mutex::default() }
    }

    /// `object` is the code of `module`. The llc of `build` compiles the driver.
    pub fn link(&self, build: &Build, module: &Module, object: &[u8]) -> Made<Program> {
        let (machine, source) = (self.tools.machine, module.print());
        let Some(flags) = self.tools.emulator_flags(&source, object) else {
            return Ok(Err(Unbuilt::Unrun("it assumes a length of vectors that is not to be had")));
        };
        let Some(undefined) = undefined_in(object) else {
            return Ok(Err(Unbuilt::Unrun("llc's output is no ELF object")));
        };
        let driver = Driver::new(module, &undefined, machine);
        let compiled = established!(self.compile(build, &source, driver.module(None).as_bytes()));
        let folder = build.cx.temp_folder()?;
        let [code, own, program] =
            ["code.o", "driver.o", "program"].map(|it| folder.path().join(it));
        write(&code, object)?;
        write(&own, &*compiled)?;
        let mut link = Command::new([&*self.tools.linker, &code, &own, Path::new("-o"), &program]);
        link.argv.extend(machine.link_command().1.iter().map(OsString::from));
        established!(made("linking", build.cx.exec(&link, &build.options(build.cx.timeout()))?));
        let mut command = build.native(self.tools.emulator.as_deref().unwrap_or(&program))?;
        command.argv.extend(flags);
        command.argv.extend(self.tools.emulator.as_ref().map(|_| program.into()));
        Ok(Ok(Program { build: build.clone(), driver, command, _folder: folder }))
    }

    fn compile(&self, build: &Build, module: &[u8], driver: &[u8]) -> Made<Arc<Vec<u8>>> {
        let llc = build.llc.as_ref().context("there is no llc to compile the driver")?;
        let flags = llc.invocation().map(|it| driver_flags(&it, module));
        let test = flags.as_ref().and_then(|it| llc.with_invocation(it));
        let kind = format!("{} {:?}", build.toolchain, flags.map(|it| it.lossy_words()));
        let key = blake3::hash(&[kind.as_bytes(), driver].concat());
        let drivers = || self.drivers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = drivers().get(&key) {
            return Ok(Ok(known.clone()));
        }
        let llc: Test = test.context("this llc cannot compile the driver")?;
        let own = Build { llc: Some(llc), ..build.clone() };
        let object = Arc::new(established!(own.compile(&own.llc, "compiling the driver", driver)));
        let mut drivers = drivers();
        if drivers.len() >= MOST_KEPT_DRIVERS {
            drivers.clear();
        }
        drivers.insert(key, object.clone());
        Ok(Ok(object))
    }

    /// A driver that needs no file, and exits 1 if `input` leads to anything but `expected`.
    pub fn driver_for(
        &self,
        (module, object): (&Module, &[u8]),
        function: Symbol,
        (input, expected): (&Input, &Behaviour),
    ) -> Option<String> {
        let driver = Driver::new(module, &undefined_in(object)?, self.tools.machine);
        let mut script = Script::new(&driver, function);
        script.add(0, input, expected).ok()?;
        Some(driver.module(Some(&script.finish())))
    }
}

impl Program {
    /// What became of each example. After one that kills the process, the rest are not run.
    /// `slack` multiplies the time that they get.
    pub fn run(
        &self,
        (module, function): (&Module, Symbol),
        examples: &[(Input, Behaviour)],
        slack: u32,
    ) -> Result<Vec<Seen>> {
        let (mut script, cx) = (Script::new(&self.driver, function), &self.build.cx);
        let add = |(at, (input, expected)): (_, &(_, _))| match script.add(at, input, expected) {
            Ok(()) => Seen::NotReached,
            Err(why) => Seen::Unknown(why.into()),
        };
        let mut seen: Vec<_> = examples.iter().enumerate().map(add).collect();
        if script.sought.is_empty() {
            return Ok(seen);
        }
        let folder = cx.temp_folder()?;
        write(&folder.path().join(SCRIPT_FILE), script.finish())?;
        let limit = (TIME + TIME_PER_INPUT * examples.len() as u32) * slack;
        let options = Options { stdout: Sink::Capture(WHOLE_OUTPUT), ..self.build.options(limit) };
        let run = cx.exec(&self.command.clone().in_dir(folder.path()), &options)?;
        ensure!(!cannot_start(&run), "the compiled code cannot start:\n{}", text(&run.stderr));
        if self.build.is_confined() && run.broke_confinement() {
            return Err(Unbuilt::Confined.into());
        }
        seen::Reader { module, driver: &self.driver, script: &script, examples }
            .read(&run, &mut seen)?;
        Ok(seen)
    }
}

/// The flags of `llc` with which to compile the driver of `module`.
pub fn driver_flags(llc: &Invocation, module: &[u8]) -> Invocation {
    static ABI: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"!"target-abi", *!"([\w-]+)""#).expect("it is fixed"));
    let flags = llc.retaining(|name| name.is_empty() || OF_ABI.split(' ').any(|it| it == name));
    let abi = ABI.captures(module).filter(|_| !flags.has("target-abi"));
    flags.with("-O0").and(abi.map(|it| format!("-target-abi={}", text(&it[1]))))
}

fn undefined_in(object: &[u8]) -> Option<Vec<String>> {
    let file = object::File::parse(object).ok()?;
    let undefined = file.symbols().filter(|it| it.is_undefined() && it.is_global());
    Some(undefined.filter_map(|it| Some(it.name().ok()?.to_owned())).collect())
}
