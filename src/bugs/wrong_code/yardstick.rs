//! Holds many builds of a compiler to what the interpreter says that one program must do.

use anyhow::{Context, Result, bail, ensure};
use interestingness::{Cancel, Failure, Format, Pool, Test, Tool, Toolchain, triple_of};
use ir::{Bytes, Module};

use super::behaviour::{Interpreted, Reference, interpret};
use super::build::{Build, Runner};
use super::miscompile::{Expected, MOST_STEPS, UndefinedBehaviour};
use super::start::{WrongCodeArgs, runner_for};
use crate::case::Input;

pub struct Yardstick {
    module: Module,
    text: Bytes,
    reference: Reference,
    runner: Runner,
}

impl Yardstick {
    pub fn new(args: &WrongCodeArgs, test: &Test, input: &Input) -> Result<Self> {
        let compiler = test.invocation().filter(|it| it.is_opt_or_llc());
        let compiler = compiler.context("--wrong-code needs one opt or llc command")?;
        ensure!(input.format == Format::Text, "--wrong-code needs IR as text; try llvm-dis");
        let module = Module::read(input.bytes.clone())?;
        let run = interpret(&module, MOST_STEPS);
        let reference = match (Reference::of(&run), run.ending) {
            (Some(reference), _) => reference,
            (None, interpreter::Ending::Undefined(stop)) => bail!(UndefinedBehaviour(stop)),
            (None, obstacle) => bail!(
                "the interpreter cannot run the program ({obstacle}); `reduce --wrong-code` makes \
                 one that it can"
            ),
        };
        // A commit that is built for its opt has no llc, and another LLVM's may be at fault.
        let runner = match compiler.tool == Some(Tool::Opt) && args.run.is_none() {
            true => Runner::Interpreter,
            false => runner_for(args, compiler.value("mtriple").or(triple_of(&input.bytes))),
        };
        Ok(Self { module, text: input.bytes.clone(), reference, runner })
    }

    /// How the program misbehaves once `test` has compiled it, if it does.
    pub fn measure(
        &self,
        pool: &Pool,
        test: &Test,
        cancel: Option<Cancel>,
    ) -> Result<Option<Failure>> {
        let toolchain = match test {
            Test::Command(it) => {
                Toolchain::of_program(&it.cwd.clone().unwrap_or_default().join(it.program()))
            }
            _ => test.toolchain(),
        };
        let toolchain =
            toolchain.or_else(|| Toolchain::each_installed().next()).context("found no LLVM")?;
        let build = Build { cancel, ..Build::new(pool, test, toolchain, self.runner.clone())? };
        if self.runner == Runner::Interpreter {
            let interpreted = self.reference.read(&build.optimise(&self.text)?);
            ensure!(
                interpreted != Interpreted::Unknown,
                "the interpreter cannot run what opt makes"
            );
        }
        let expected = Expected::Proved(self.reference.clone());
        Ok(expected
            .mismatch(&build.linking(&self.module)?, &self.text)?
            .map(|(_, failure)| failure))
    }
}
