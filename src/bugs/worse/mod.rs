//! `--worse-than`: a function that one LLVM compiles worse than another.
//!
//! Both compile the input (`compiler`), and each function's `output` is compared by each `measure`
//! (`table`). One function and one measure are then fixed (`pair`). `parting` finds the pass at which
//! the versions part, and `search` keeps that cause while it reduces.

mod bug;
mod check;
mod compiler;
mod evidence;
mod front_end;
mod hazards;
mod measure;
mod output;
mod pair;
mod parting;
mod search;
mod start;
mod table;
#[cfg(test)]
mod tests;

use std::ffi::{OsStr, OsString};

use bstr::ByteSlice;
use interestingness::{
    Ending, Failure, Format, Invocation, Run, Test, Tool, Toolchain, ignored_request,
};
use ir::Module;

use crate::case::{
    AnyBug, BugKind, Capture, Case, Check, Context, Established, Found, Input, NoBug, Reader,
    Reading,
};
use crate::trouble::{Explain, Result};
use bug::WorseCode;
use check::Comparison;
use compiler::{Compiler, Runner};
pub use measure::Measure;
use output::Output;
use pair::{Pair, least_gap, names, older};
use table::{Question, Table};

pub struct WorseKind {
    /// As the user named it.
    name: OsString,
    reference: Toolchain,
    question: Question,
}

impl BugKind for WorseKind {
    fn establish(&self, case: Case, _: Reading, cx: &Context) -> Established<AnyBug> {
        let llc = self.backend_for(&case.test);
        self.compare(case, llc.as_ref(), cx)
    }

    fn establish_whole(
        &self,
        opt: &Case,
        llc: &Invocation,
        cx: &Context,
    ) -> Option<Established<AnyBug>> {
        Some(self.compare(opt.clone(), Some(llc), cx))
    }

    fn check(
        &self,
        test: &Test,
        input: Option<&Input>,
        cx: &Context,
    ) -> Established<Box<dyn Check>> {
        let (input, runner) = (input.context("--worse-than needs an input file")?, Runner::new(cx));
        let llc = self.backend_for(test);
        let reference = Compiler::of(test, &self.reference, llc.as_ref())?.on(&self.reference)?;
        let (baseline, runs) = established!(compile(&runner, &reference, input, None));
        if let Some(said) = runs.iter().find_map(ignored_request) {
            answer!(Refused, "cannot compare with {}, which says: {said}", self.reference);
        }
        established!(self.table(&baseline, &baseline, input));
        let question = self.question.clone();
        Ok(Ok(Box::new(Comparison { runner, reference, baseline, question, known: None })))
    }

    fn in_command(&self, command: &Invocation, capture: &Capture) -> Established<Found> {
        let found = capture.frontend(command).first_case(command, capture)?;
        if let Err(NoBug::DoesNotFail(_)) = found {
            established!(self.compare_front_ends(command, capture.cx));
        }
        Ok(found)
    }

    fn takes_source(&self) -> bool {
        true
    }

    fn other_reader(&self) -> Option<&Toolchain> {
        Some(&self.reference)
    }

    fn key(&self) -> Vec<Vec<u8>> {
        let Question { measures, function } = &self.question;
        let words = measures.iter().map(|it| it.name.clone()).chain(function.clone());
        words.map(String::into_bytes).chain([self.name.as_encoded_bytes().into()]).collect()
    }
}

impl WorseKind {
    pub fn new(llvm: &OsStr, measure: Option<Measure>, function: Option<String>) -> Result<Self> {
        let question =
            Question { measures: measure.map_or_else(Measure::all_named, |it| vec![it]), function };
        Ok(Self { name: llvm.into(), reference: Toolchain::find(llvm)?, question })
    }

    /// The llc that must follow opt, if only machine code has the measure.
    fn backend_for(&self, test: &Test) -> Option<Invocation> {
        let opt = test.invocation().filter(|it| it.tool == Some(Tool::Opt))?;
        let is_o3 = opt.value("O") == Some("3")
            || opt.value("passes").is_some_and(|it| it.contains("<O3>"));
        let llc =
            Invocation::of(Tool::Llc, [if is_o3 { "-O3" } else { "-O2" }]).and(opt.target_flags());
        self.question.measures.iter().all(Measure::needs_machine_code).then_some(llc)
    }

    fn compare(&self, case: Case, llc: Option<&Invocation>, cx: &Context) -> Established<AnyBug> {
        let (input, runner) = (&case.input, Runner::new(cx));
        // The command is looked at first, since one that is no opt or llc may have no LLVM.
        Compiler::of(&case.test, &self.reference, None)?;
        let llvm = case.test.toolchain().or(case.toolchain.clone());
        let llvm = llvm.context("cannot tell the command's LLVM; name it with --llvm")?;
        let own = Compiler::of(&case.test, &llvm, llc)?;
        let (reference, llvms) = (own.on(&self.reference)?, [&self.reference, &llvm]);
        let (worse, mut runs) = established!(compile(&runner, &own, input, Some(&self.reference)));
        let (better, its_runs) = established!(compile(&runner, &reference, input, Some(&llvm)));
        let ignored = [&its_runs, &runs].map(|runs| runs.iter().find_map(ignored_request));
        if let [Some(said), None] | [None, Some(said)] = ignored {
            answer!(Refused, "the two LLVMs do not do the same job, as only one says: {said}");
        }
        let (Table { rows, compared }, names) =
            (established!(self.table(&better, &worse, input)), names(llvms));
        let Some((first, measure)) =
            rows.first().and_then(|it| Some((it, self.question.measure(it)?)))
        else {
            let (path, plural) = (input.path.display(), if compared == 1 { "" } else { "s" });
            answer!(
                DoesNotFail,
                "nothing in {path} got worse: compared {compared} function{plural} on {} and {llvm}",
                self.reference
            );
        };
        let outputs = [better, worse];
        cx.note(table::text(&rows, &outputs, &names));
        let pair = Pair {
            compilers: [reference, own],
            runner,
            function: first.function.clone(),
            measure: measure.clone(),
            least_gap: least_gap(first.before.abs_diff(first.after) as i64),
        };
        let case = Case { toolchain: Some(llvms[older(llvms)].clone()), ..case.clone() };
        let run = runs.pop().context("there is nothing to compile with")?;
        let bug = WorseCode::new(case, pair, outputs, run, rows);
        Ok(Ok(bug.context("the function is gone from the output")?.any()))
    }

    /// That nothing got worse is no answer if nothing could be compared.
    fn table(&self, better: &Output, worse: &Output, input: &Input) -> Established<Table> {
        let (table, path) = (self.question.table(better, worse), input.path.display());
        let has_code = || {
            input.format != Format::Text
                || input
                    .bytes
                    .split(|it| *it == b'\n')
                    .any(|it| it.trim_ascii_start().starts_with(b"define "))
        };
        let layout = |it: &Output| {
            Some(
                it.ir()?
                    .lines()
                    .find(|it| it.starts_with(b"target datalayout"))?
                    .to_str_lossy()
                    .into_owned(),
            )
        };
        if let [Some(line), None] | [None, Some(line)] = [better, worse].map(layout) {
            answer!(
                Refused,
                "only one LLVM infers a datalayout, so they compile different programs; add this line to {path}:\n{line}"
            );
        }
        match &self.question {
            Question { measures, .. } if measures.iter().all(|it| it.is_blind_to(&worse.text)) => {
                answer!(
                    Refused,
                    "this measure cannot be counted in such assembly; use more: or fewer:"
                )
            }
            _ if table.compared > 0 => {}
            Question { function: Some(name), .. }
                if better.function(name).zip(worse.function(name)).is_none() =>
            {
                answer!(
                    Refused,
                    "`{name}` is not in the output of both LLVMs; it may be inlined, or have another symbol"
                )
            }
            Question { measures, .. } if measures.iter().all(|it| it.name == "registers") => {
                answer!(
                    Refused,
                    "the outputs give no number of registers; only AMDGPU's do, and not for every caller"
                )
            }
            _ if has_code() => {
                answer!(Unproved, "no function of {path} is in the output of both LLVMs")
            }
            _ => {}
        }
        Ok(Ok(table))
    }
}

/// A first run, which must succeed. `other` is the LLVM that it is compared with.
fn compile(
    runner: &Runner,
    compiler: &Compiler,
    input: &Input,
    other: Option<&Toolchain>,
) -> Established<(Output, Vec<Run>)> {
    let (llvm, path) = (&compiler.llvm, input.path.display());
    ensure!(
        input.format.is_ir(),
        "--worse-than needs IR, and {path} holds {}",
        input.format.name()
    );
    if input.format == Format::Text {
        // LLVM's own parser overflows its stack on what is nested too deep, so ours goes first.
        input.parsed(Module::read(input.bytes.clone()))?;
    }
    let run = match runner.compile(compiler, &input.bytes, &[])? {
        Ok(made) => return Ok(Ok(made)),
        Err(run) => run,
    };
    let reader = Reader { cx: &runner.cx, input, mir_flags: &[] };
    if let Reading::Invalid(why) = reader.check_if_able(llvm)? {
        if let Some(Reading::Invalid(_)) = other.map(|it| reader.check_if_able(it)).transpose()? {
            return Ok(Err(reader.refusal(Some(llvm), &why)));
        }
        let clang = llvm.major().map_or("its clang".into(), |major| format!("clang-{major}"));
        answer!(
            Refused,
            "{llvm} cannot read {path}: {}\nNo LLVM reads the IR of a newer one. Make the IR with \
             `{clang} -S -emit-llvm -O2`, adding `-Xclang -disable-llvm-passes` if it is for opt, or \
             give repro the clang command itself.",
            why.message.lines().next().unwrap_or_default()
        );
    }
    let ending = match Failure::of(&run).filter(|_| run.ending != Ending::Exit(1)) {
        Some(failure) => failure.summary(),
        None => format!("{}\n{}", run.ending, run.excerpt()),
    };
    answer!(Refused, "cannot compare, as {llvm} does not compile {path}: {}", ending.trim_end())
}
