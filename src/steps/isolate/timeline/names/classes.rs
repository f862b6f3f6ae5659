//! The new pass manager's traces name classes. This finds the name that `-passes` wants for each.

use std::collections::BTreeSet;

use interestingness::{PassTree, Tool, without_parameters};

use super::{Names, sample_for};
use crate::steps::isolate::output::trace::{Execution, Manager, Trace};
use crate::steps::isolate::running::compile::Compile;
use crate::steps::isolate::running::compiler::Compiler;
use crate::steps::isolate::running::executor::Executor;
use crate::trouble::Result;

impl Names {
    pub fn match_classes(
        &mut self,
        executor: &Executor,
        job: &Compile,
        trace: &Trace,
        wanted: &Execution,
    ) -> Result<()> {
        for execution in &trace.executions {
            if let Some(name) = execution.bisect_name.as_ref().filter(|name| is_argument(name)) {
                self.arguments.entry(execution.name.clone()).or_insert_with(|| name.clone());
            }
        }
        let compiler = &job.compiler;
        let Some(sample) = sample_for(executor, &job.input)? else { return Ok(()) };
        // Only the programs can print pipelines and lists of passes.
        let program = executor.program(compiler, compiler.tool);
        let printed = program.as_ref().map(|program| printed_pipeline(executor, program, &sample));
        let printed = printed.transpose()?.flatten();
        let is_spelled_out = printed.is_some();
        let pipeline = printed.or_else(|| compiler.flags.value("passes").and_then(PassTree::parse));
        let mut candidates = vec!["verify", "loop-simplify", "lcssa"];
        candidates.extend(pipeline.iter().flat_map(PassTree::passes).map(without_parameters));
        self.try_names(executor, compiler, &sample, candidates)?;
        self.pipeline = pipeline;

        let classes = trace.executions.iter().map(|execution| &*execution.name);
        let is_pass = |class: &&str| !class.contains('<') && !class.contains("Wrapper");
        let unnamed: BTreeSet<_> =
            classes.filter(is_pass).filter(|class| !self.arguments.contains_key(*class)).collect();
        if unnamed.is_empty() || (is_spelled_out && !unnamed.contains(&*wanted.name)) {
            return Ok(());
        }
        let others = match program {
            Some(program) => listed_passes(executor, &program)?,
            None => unnamed.into_iter().flat_map(likely_names).collect(),
        };
        self.try_names(executor, compiler, &sample, others.iter().map(String::as_str).collect())
    }

    /// One traced run reveals the class of every name, as no optional pass really runs.
    fn try_names(
        &mut self,
        executor: &Executor,
        compiler: &Compiler,
        sample: &[u8],
        mut names: Vec<&str>,
    ) -> Result<()> {
        names.retain(|name| is_argument(name) && is_plain_pass(name) && !self.is_argument(name));
        names.sort_unstable();
        names.dedup();
        if names.is_empty() {
            return Ok(());
        }
        let passes: String = names.iter().map(|name| format!("no-op-module,{name},")).collect();
        let asking = compiler
            .retaining(|name| name == "mtriple" || name.starts_with("load"))
            .with(&format!("-passes={passes}no-op-module"))
            .with(Manager::New.trace_flag())
            .limited(0);
        let run = executor.compile_whole(&asking, sample)?;
        let trace = Trace::parse(Manager::New, &run.stderr);
        let segments: Vec<_> =
            trace.executions.split(|e| e.name == "NoOpModulePass").skip(1).collect();
        for (name, segment) in names.iter().zip(&segments) {
            // A loop pass comes after these two.
            let is_own = |e: &&Execution| !matches!(&*e.name, "LoopSimplifyPass" | "LCSSAPass");
            if let Some(own) = segment.iter().find(is_own).or(segment.first()) {
                self.arguments.entry(own.name.clone()).or_insert_with(|| (*name).to_owned());
            }
        }
        // One unknown name or fatal pass stops the run; the names after it get another.
        let rest = &names[segments.len().saturating_sub(1).min(names.len())..];
        if !trace.executions.is_empty() {
            return self.try_names(
                executor,
                compiler,
                sample,
                rest.iter().skip(1).copied().collect(),
            );
        }
        let refused = rest.iter().position(|name| trace.diagnostics.contains(&format!("'{name}'")));
        let Some(refused) = refused else { return Ok(()) };
        self.try_names(
            executor,
            compiler,
            sample,
            [&rest[..refused], &rest[refused + 1..]].concat(),
        )
    }
}

fn is_argument(name: &str) -> bool {
    name.bytes()
        .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte))
}

/// Not a whole pipeline, an analysis, or a pass that writes files or opens windows.
fn is_plain_pass(name: &str) -> bool {
    const PREFIXES: [&str; 9] =
        ["default", "lto", "thinlto", "require", "invalidate", "print", "dot-", "view-", "no-op-"];
    !PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

fn printed_pipeline(
    executor: &Executor,
    program: &Compiler,
    sample: &[u8],
) -> Result<Option<PassTree>> {
    let mut printing = program.without(&["S"]).with("-print-pipeline-passes");
    if program.tool == Tool::Opt {
        printing = printing.with("-disable-output").with("-disable-verify");
    }
    let run = executor.compile_whole(&printing, sample)?;
    // LLVM 16 to 19 print the pipeline even when they then fail to read it back.
    let printed = String::from_utf8_lossy(&run.stdout);
    Ok(printed.lines().next().and_then(PassTree::parse))
}

fn listed_passes(executor: &Executor, program: &Compiler) -> Result<Vec<String>> {
    let run = executor.compile_whole(&program.retaining(|_| false).with("-print-passes"), b"")?;
    let (mut names, mut lists_passes) = (Vec::new(), false);
    for line in String::from_utf8_lossy(&run.stdout).lines() {
        match line.strip_prefix("  ") {
            Some(name) if lists_passes => names.push(without_parameters(name).to_owned()),
            Some(_) => {}
            None => lists_passes = line.contains("passes") && !line.starts_with("Machine"),
        }
    }
    Ok(names)
}

/// For a bare library, which cannot list its passes. Each is tried before it is believed.
fn likely_names(class: &str) -> [String; 2] {
    let letters: Vec<char> = class.trim_end_matches("Pass").chars().collect();
    let mut dashed = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let starts_word = at > 0
            && letter.is_uppercase()
            && (letters[at - 1].is_lowercase()
                || letters.get(at + 1).is_some_and(|c| c.is_lowercase()));
        if starts_word {
            dashed.push('-');
        }
        dashed.push(letter.to_ascii_lowercase());
    }
    [dashed.replace('-', ""), dashed]
}
