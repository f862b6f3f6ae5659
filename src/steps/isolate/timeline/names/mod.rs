//! Asks the tool for the command-line names of the passes in a trace. Guessing fails:
//! `PromotePass` is `mem2reg`.

mod classes;

use std::collections::{BTreeMap, BTreeSet};

use interestingness::{Format, PassTree, demangle, triple_of, without_parameters};

use crate::case::Pass;
use crate::steps::isolate::output::dumps::legacy_banners;
use crate::steps::isolate::output::trace::{Execution, Manager, Trace};
use crate::steps::isolate::running::compile::Compile;
use crate::steps::isolate::running::executor::Executor;
use crate::trouble::Result;

/// Every kind of pass has something to run on here, in the syntax of every release.
const SAMPLE: &str = "
define i32 @f(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %n
}
";

#[derive(Clone, Default)]
pub struct Names {
    /// By the name that the trace uses.
    arguments: BTreeMap<String, String>,
    machine_passes: BTreeSet<String>,
    /// The new pass manager's pipeline, spelled out where the tool can.
    pub pipeline: Option<PassTree>,
    /// A whole run of the legacy pipeline on a small function.
    pub sample_trace: Option<Trace>,
}

impl Names {
    /// `wanted` gets every effort; the other passes are named where that is cheap.
    pub fn learn(executor: &Executor, job: &Compile, trace: &Trace, wanted: usize) -> Result<Self> {
        let mut names = Self::default();
        match trace.manager {
            Manager::Legacy => names.read_banners(executor, job, &trace.executions[wanted])?,
            Manager::New => names.match_classes(executor, job, trace, &trace.executions[wanted])?,
        }
        Ok(names)
    }

    /// What `-passes`, `-print-before` and `-stop-before` call it.
    pub fn argument(&self, execution: &Execution) -> Option<&str> {
        self.arguments.get(&execution.name).map(String::as_str)
    }

    pub fn is_argument(&self, name: &str) -> bool {
        self.arguments.values().any(|argument| argument == name)
    }

    pub fn is_machine_pass(&self, execution: &Execution) -> bool {
        self.machine_passes.contains(&execution.name)
            || execution.name.ends_with("Instruction Selection")
    }

    pub fn describe(&self, execution: &Execution) -> Pass {
        let pass = self.argument(execution).unwrap_or(&execution.name);
        let symbol = execution.function().filter(|symbol| !symbol.is_empty());
        Pass {
            pass: pass.to_owned(),
            display_name: execution.name.clone(),
            function: symbol.map(demangle),
            symbol: symbol.map(str::to_owned),
            number: execution.number,
        }
    }

    /// The ways to write the pass for `-passes`, shortest first.
    pub fn spellings(&self, execution: &Execution) -> Vec<String> {
        let Some(name) = self.argument(execution) else { return Vec::new() };
        let mut spellings = vec![name.to_owned()];
        let passes = self.pipeline.iter().flat_map(PassTree::passes);
        for pass in passes.filter(|pass| without_parameters(pass) == name) {
            // Bare `instcombine` aborts when one round is not enough; pipelines turn that off.
            if pass.contains("no-verify-fixpoint") {
                spellings[0] = format!("{name}<no-verify-fixpoint>");
            }
            if !spellings.iter().any(|known| known == pass) {
                spellings.push(pass.to_owned());
            }
        }
        spellings
    }

    fn read_banners(
        &mut self,
        executor: &Executor,
        job: &Compile,
        wanted: &Execution,
    ) -> Result<()> {
        let printing = job.compiler.without(&["filter-print-funcs"]).with("-print-before-all");
        if let Some(sample) = sample_for(executor, &job.input)? {
            let tracing = printing.with(Manager::Legacy.trace_flag());
            let trace =
                Trace::parse(Manager::Legacy, &executor.compile_whole(&tracing, &sample)?.stderr);
            self.add_banners(&trace.diagnostics);
            let ran_wanted = trace.executions.iter().any(|e| e.name == wanted.name);
            self.sample_trace = Some(trace);
            if ran_wanted {
                return Ok(());
            }
        }
        let filter = format!("-filter-print-funcs={}", wanted.function().unwrap_or("-"));
        let log = executor.log(&printing.with(&filter), &job.input, true)?;
        self.add_banners(&String::from_utf8_lossy(&log.stderr));
        Ok(())
    }

    fn add_banners(&mut self, log: &str) {
        for banner in legacy_banners(log) {
            // Up to LLVM 15 all targets' selectors share one id, which only AMDGPU registers.
            // A command that borrowed it would be refused by the LLVM that has the fix.
            if banner.argument == "amdgpu-isel" && !banner.display_name.contains("AMDGPU") {
                continue;
            }
            self.arguments.insert(banner.display_name.to_owned(), banner.argument.to_owned());
            if banner.is_machine_pass {
                self.machine_passes.insert(banner.display_name.to_owned());
            }
        }
    }
}

/// A target adds passes of its own, so the sample gets the input's triple.
fn sample_for(executor: &Executor, input: &[u8]) -> Result<Option<Vec<u8>>> {
    let text = match (Format::detect(input), &executor.toolchain) {
        (Format::Text, _) => input.to_vec(),
        (Format::Bitcode, Some(toolchain)) => executor.cx.pool.to_text(toolchain, input)?,
        _ => return Ok(None),
    };
    let target = triple_of(&text).map(|triple| format!("target triple = \"{triple}\"\n"));
    Ok(Some((target.unwrap_or_default() + SAMPLE).into_bytes()))
}
