//! Wrong code: a program that compiles, and then does something that it should not.
//!
//! The interpreter says what a program must do, or that it is at fault itself (`reference`).
//! `build` compiles and runs it, and `miscompile` compares the two. A program that the interpreter
//! cannot run is recorded, and one function of it is replayed (`proof`, `replay`). `source` starts
//! from a compile, and `program` from a whole build. With no `main`, `function` finds the input.

mod alive;
mod blame;
mod bug;
mod build;
mod callees;
mod check;
mod code;
mod difference;
mod evidence;
mod expected;
mod flags;
mod function;
mod guided;
mod harmless;
mod judge;
mod miscompile;
mod program;
mod promises;
mod proof;
mod quick_link;
mod recipe;
mod reference;
mod replay;
mod runtimes;
mod search;
mod sides;
mod source;
mod typed;
mod undef;
mod untried;
mod wrong_output;

use std::path::PathBuf;

use interestingness::{Invocation, Test, Tool, triple_of};
use ir::Module;

use crate::case::{
    AnyBug, BugKind, Capture, Case, Check, Context, Established, Found, Input, Reader, Reading,
};
use crate::trouble::Explain;
use bug::WrongCode;
use build::{Build, Runner, stages_of};
use function::{Question, WrongFunction};
pub use guided::REDUCERS;
use miscompile::{Miscompile, has_main};

pub struct WrongCodeKind {
    /// The only one to search.
    pub function: Option<String>,
    /// A shell command that runs the compiler's output.
    pub run: Option<String>,
    /// The program that a build makes.
    pub program: Option<PathBuf>,
}

impl BugKind for WrongCodeKind {
    fn establish(&self, case: Case, _: Reading, cx: &Context) -> Established<AnyBug> {
        let (input, path) = (&case.input, case.input.path.display());
        ensure!(
            input.format.is_ir(),
            "--wrong-code needs IR, and {path} holds {}",
            input.format.name()
        );
        let toolchain = case.toolchain.clone().or_else(|| case.test.toolchain());
        let toolchain = toolchain.context("cannot tell the command's LLVM; name it with --llvm")?;
        let case = Case { toolchain: Some(toolchain.clone()), ..case.clone() };
        let text = cx.as_text(&case, &input.bytes)?;
        // LLVM's own parser overflows its stack on what is nested too deep, so ours goes first.
        let module = input.parsed(Module::read(text.clone()))?;
        let reader = Reader { cx, input, mir_flags: &[] };
        if let Reading::Invalid(why) = reader.check(&toolchain)? {
            return Ok(Err(reader.refusal(Some(&toolchain), &why)));
        }
        if self.searches_functions(&case.test, &module) {
            let question = Question::of(cx, &case.test, &toolchain, self.function.as_deref())?;
            return Ok(Ok(WrongFunction::found(established!(question.ask(&module)), Some(case))));
        }
        let runner = self.runner(&case.test, &text);
        let build = Build::new(cx, &case.test, toolchain, runner)?;
        Ok(Ok(WrongCode::new(case, established!(Miscompile::establish(build, text)))))
    }

    fn in_command(&self, command: &Invocation, capture: &Capture) -> Established<Found> {
        let is_compile = matches!(command.tool, Some(Tool::Clang | Tool::Cc1 | Tool::Rustc));
        // A compile that links is a build too, and a test with no `{}` runs what it makes.
        let links = !["c", "S", "emit", "emit-obj"].iter().any(|it| command.has(it));
        let is_test =
            |run: &str| !is_compile || links && !run.contains(interestingness::PLACEHOLDER);
        match (self.program.as_deref(), self.run.as_deref()) {
            (None, run) if !run.is_some_and(is_test) => source::find(self, command, capture),
            (program, run) => program::find(command, program, run, capture),
        }
    }

    fn check(
        &self,
        test: &Test,
        input: Option<&Input>,
        cx: &Context,
    ) -> Established<Box<dyn Check>> {
        let input = input.context("name the input file")?;
        let module = input.parsed(Module::read(input.bytes.clone()))?;
        if self.searches_functions(test, &module) {
            return function::of_any_build(test, input, self.function.as_deref(), cx);
        }
        // A commit that is built for its opt has no llc, and another LLVM's may be at fault.
        let is_opt_alone = test.tool() == Some(Tool::Opt) && self.run.is_none();
        let runner =
            if is_opt_alone { Runner::Interpreter } else { self.runner(test, &input.bytes) };
        check::of_any_build(test, input, runner, cx)
    }

    fn takes_source(&self) -> bool {
        true
    }

    fn key(&self) -> Vec<Vec<u8>> {
        let key = ["wrong code".into(), self.run.clone().unwrap_or_default()];
        key.into_iter().chain(self.function.clone()).map(Into::into).collect()
    }
}

impl WrongCodeKind {
    /// Whether we call the functions ourselves. Another machine's `main` is one of them.
    fn searches_functions(&self, test: &Test, module: &Module) -> bool {
        let has_llc = stages_of(test).iter().any(|it| it.tool == Some(Tool::Llc));
        self.has_no_program(module)
            || has_llc && self.runner(test, &module.print()) == Runner::Interpreter
    }

    fn has_no_program(&self, module: &Module) -> bool {
        self.run.is_none() && (self.function.is_some() || !has_main(module))
    }

    fn runner(&self, test: &Test, module: &[u8]) -> Runner {
        let stages = stages_of(test);
        let triple = stages.iter().find_map(|it| it.value("mtriple")).or(triple_of(module));
        Runner::new(self.run.as_deref(), triple)
    }
}
