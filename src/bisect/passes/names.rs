//! Asks the tool for the command-line names of the passes in a trace. Guessing fails:
//! `PromotePass` is `mem2reg`.

use std::collections::{BTreeMap, BTreeSet};

use interestingness::{Format, Tool, demangle};

use super::compiler::Compiler;
use super::dumps::legacy_banners;
use super::error::Result;
use super::finding::Pass;
use super::flags::Flags;
use super::pipeline::{PassTree, without_parameters};
use super::session::Session;
use super::stage::Job;
use super::trace::{Execution, Manager, Trace};

/// Every kind of pass has something to run on here, in the syntax of every release.
const SPECIMEN: &str = "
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
    pub specimen_trace: Option<Trace>,
}

impl Names {
    /// `wanted` gets every effort; the other passes are named where that is cheap.
    pub fn learn(session: &Session, job: &Job, trace: &Trace, wanted: usize) -> Result<Self> {
        let mut names = Self::default();
        match trace.manager {
            Manager::Legacy => names.read_banners(session, job, &trace.executions[wanted])?,
            Manager::New => names.match_classes(session, &job.compiler, trace)?,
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
        // Up to LLVM 15 all targets' selectors share one id, which only AMDGPU registers.
        let is_own = |name: &&str| *name != "amdgpu-isel" || execution.name.contains("AMDGPU");
        let pass = self.argument(execution).filter(is_own).unwrap_or(&execution.name);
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

    fn read_banners(&mut self, session: &Session, job: &Job, wanted: &Execution) -> Result<()> {
        let printing = job.compiler.without(&["filter-print-funcs"]).with("-print-before-all");
        if let Some(specimen) = specimen_for(session, &job.input)? {
            let tracing = printing.with(Manager::Legacy.trace_flag());
            let trace =
                Trace::parse(Manager::Legacy, &session.compile_whole(&tracing, &specimen)?.stderr);
            self.add_banners(&trace.diagnostics);
            let ran_wanted = trace.executions.iter().any(|e| e.name == wanted.name);
            self.specimen_trace = Some(trace);
            if ran_wanted {
                return Ok(());
            }
        }
        let filter = format!("-filter-print-funcs={}", wanted.function().unwrap_or("-"));
        let log = session.log(&printing.with(&filter), &job.input, true)?;
        self.add_banners(&String::from_utf8_lossy(&log.stderr));
        Ok(())
    }

    fn add_banners(&mut self, log: &str) {
        for banner in legacy_banners(log) {
            self.arguments.insert(banner.display_name.to_owned(), banner.argument.to_owned());
            if banner.is_machine_pass {
                self.machine_passes.insert(banner.display_name.to_owned());
            }
        }
    }

    fn match_classes(
        &mut self,
        session: &Session,
        compiler: &Compiler,
        trace: &Trace,
    ) -> Result<()> {
        for execution in &trace.executions {
            if let Some(name) = execution.bisect_name.as_ref().filter(|name| is_argument(name)) {
                self.arguments.entry(execution.name.clone()).or_insert_with(|| name.clone());
            }
        }
        // Only the programs can print pipelines and lists of passes.
        let program = compiler.program(session, compiler.tool);
        self.pipeline = compiler.flags.value("passes").and_then(PassTree::parse);
        if let Some(program) = &program {
            let printed = printed_pipeline(session, program)?;
            self.pipeline = printed.or(self.pipeline.take());
        }
        let mut candidates = vec!["verify", "loop-simplify", "lcssa"];
        let pipeline = self.pipeline.clone();
        candidates.extend(pipeline.iter().flat_map(PassTree::passes).map(without_parameters));
        self.try_names(session, compiler, candidates)?;

        let classes = trace.executions.iter().map(|execution| &*execution.name);
        let is_pass = |class: &&str| !class.contains('<') && !class.contains("Wrapper");
        let unnamed: BTreeSet<_> =
            classes.filter(is_pass).filter(|class| !self.arguments.contains_key(*class)).collect();
        let is_spelled_out = pipeline.is_some_and(|tree| {
            !tree.passes().iter().any(|pass| pass.contains("<O")) || tree.passes().len() > 8
        });
        if unnamed.is_empty() || is_spelled_out {
            return Ok(());
        }
        let others = match program {
            Some(program) => listed_passes(session, &program)?,
            None => unnamed.into_iter().flat_map(likely_names).collect(),
        };
        self.try_names(session, compiler, others.iter().map(String::as_str).collect())
    }

    /// One traced run reveals the class of every name, as no optional pass really runs.
    fn try_names(
        &mut self,
        session: &Session,
        compiler: &Compiler,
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
            .with_flags(
                compiler.flags.retaining(|name| name == "mtriple" || name.starts_with("load")),
            )
            .with(&format!("-passes={passes}no-op-module"))
            .with(Manager::New.trace_flag())
            .limited(0);
        let run = session.compile_whole(&asking, SPECIMEN.as_bytes())?;
        let trace = Trace::parse(Manager::New, &run.stderr);
        let mut segments: Vec<_> =
            trace.executions.split(|e| e.name == "NoOpModulePass").skip(1).collect();
        segments.pop();
        for (name, segment) in names.iter().zip(&segments) {
            // A loop pass comes after these two.
            let is_own = |e: &&Execution| !matches!(&*e.name, "LoopSimplifyPass" | "LCSSAPass");
            if let Some(own) = segment.iter().find(is_own).or(segment.first()) {
                self.arguments.entry(own.name.clone()).or_insert_with(|| (*name).to_owned());
            }
        }
        // One unknown name or fatal pass stops the run; the names after it get another.
        let rest = &names[segments.len().min(names.len())..];
        if !trace.executions.is_empty() {
            return self.try_names(session, compiler, rest.iter().skip(1).copied().collect());
        }
        let refused = rest.iter().position(|name| trace.diagnostics.contains(&format!("'{name}'")));
        let Some(refused) = refused else { return Ok(()) };
        self.try_names(session, compiler, [&rest[..refused], &rest[refused + 1..]].concat())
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

fn specimen_for(session: &Session, input: &[u8]) -> Result<Option<Vec<u8>>> {
    let text = match (Format::detect(input), &session.toolchain) {
        (Format::Text, _) => input.to_vec(),
        (Format::Bitcode, Some(toolchain)) => session.pool.to_text(toolchain, input)?,
        _ => return Ok(None),
    };
    let text = String::from_utf8_lossy(&text);
    let target = text.lines().filter(|line| line.trim_start().starts_with("target triple"));
    Ok(Some(target.chain([SPECIMEN]).collect::<Vec<_>>().join("\n").into_bytes()))
}

fn printed_pipeline(session: &Session, program: &Compiler) -> Result<Option<PassTree>> {
    let mut printing = program.without(&["S"]).with("-print-pipeline-passes");
    if program.tool == Tool::Opt {
        printing = printing.with("-disable-output").with("-disable-verify");
    }
    let run = session.compile_whole(&printing, SPECIMEN.as_bytes())?;
    // LLVM 16 to 19 print the pipeline even when they then fail to read it back.
    let printed = String::from_utf8_lossy(&run.stdout);
    Ok(printed.lines().next().and_then(PassTree::parse))
}

fn listed_passes(session: &Session, program: &Compiler) -> Result<Vec<String>> {
    let run =
        session.compile_whole(&program.with_flags(Flags::default()).with("-print-passes"), b"")?;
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
