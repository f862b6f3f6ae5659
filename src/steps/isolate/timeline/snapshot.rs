//! Gets the IR or MIR as it stands between two passes.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use interestingness::{Format, Rejection, Tool, Validity, rejection};

use super::locate::Traced;
use super::names::Names;
use crate::files::read;
use crate::steps::isolate::output::dumps::{
    has_machine_code, module_of_mir, nth_module, readable_mir,
};
use crate::steps::isolate::output::trace::{Execution, Level, Manager, Trace};
use crate::steps::isolate::running::compile::Compile;
use crate::steps::isolate::running::executor::Executor;
use crate::trouble::Result;

/// The executions of one job, with the means to look between them.
pub struct Timeline<'a> {
    pub executor: &'a Executor<'a>,
    pub job: &'a Compile,
    pub trace: Trace,
    pub names: Names,
    pub hangs: bool,
    snapshots: Mutex<BTreeMap<usize, Option<Vec<u8>>>>,
}

/// A place in llc's pipeline: what follows `-start-` or `-stop-`.
pub struct Boundary(String);

impl Boundary {
    pub fn start(&self) -> String {
        format!("-start-{}", self.0)
    }

    pub fn stop(&self) -> String {
        format!("-stop-{}", self.0)
    }
}

impl<'a> Timeline<'a> {
    pub fn new(
        executor: &'a Executor,
        job: &'a Compile,
        traced: Traced,
        at: usize,
        hangs: bool,
    ) -> Result<Self> {
        let names = Names::learn(executor, job, &traced.trace, at)?;
        Ok(Self { executor, job, trace: traced.trace, names, hangs, snapshots: Mutex::default() })
    }

    /// The timeline of another input to the same pipeline.
    pub fn of_similar(&self, job: &'a Compile, trace: Trace) -> Self {
        Self { job, trace, names: self.names.clone(), snapshots: Mutex::default(), ..*self }
    }

    pub fn execution(&self, at: usize) -> &Execution {
        &self.trace.executions[at]
    }

    pub fn is_llc_pipeline(&self) -> bool {
        self.trace.manager == Manager::Legacy && self.job.compiler.tool == Tool::Llc
    }

    /// Where the function of execution `at` became machine code, if it has by then.
    pub fn selection(&self, at: usize) -> Option<usize> {
        let this = self.execution(at);
        if self.names.argument(this).is_some() && !self.names.is_machine_pass(this) {
            return None;
        }
        let executions = &self.trace.executions[..=at];
        let first = executions
            .iter()
            .find(|e| e.concerns(this.function()) && self.names.is_machine_pass(e))?;
        // All unnamed functions look alike in a trace, and the latest is this one.
        executions.iter().rposition(|e| e.name == first.name && e.concerns(this.function()))
    }

    pub fn reads_machine_code(&self, at: usize) -> bool {
        self.starts_from_mir() || self.selection(at).is_some_and(|selection| selection < at)
    }

    pub fn starts_from_mir(&self) -> bool {
        Format::detect(&self.job.input) == Format::Mir
    }

    /// For a pass without a name, this is the end of the last one that has one.
    pub fn boundary_before(&self, at: usize) -> Option<Boundary> {
        let function = self.execution(at).function();
        let mut earlier = (0..at).rev().filter(|at| self.execution(*at).concerns(function));
        self.boundary("before", at).or_else(|| earlier.find_map(|at| self.boundary_after(at)))
    }

    pub fn boundary_after(&self, at: usize) -> Option<Boundary> {
        self.boundary("after", at)
    }

    fn boundary(&self, side: &str, at: usize) -> Option<Boundary> {
        let execution = self.execution(at);
        // `-verify-machineinstrs` adds its passes past the count that these flags use.
        let name = self.names.argument(execution).filter(|_| !execution.is_machine_verifier())?;
        let mut instance = self.trace.instance(at);
        if let (Some(""), Some(sample)) = (execution.function(), &self.names.sample_trace) {
            // The count has run on through the unnamed functions before this one.
            instance %=
                sample.executions.iter().filter(|e| e.name == execution.name).count().max(1);
        }
        Some(Boundary(match instance {
            0 => format!("{side}={name}"),
            instance => format!("{side}={name},{instance}"),
        }))
    }

    /// The module that execution `at` is given. It need not be valid.
    pub fn ir_before(&self, at: usize) -> Result<Option<Vec<u8>>> {
        let snapshots = || self.snapshots.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = snapshots().get(&at) {
            return Ok(known.clone());
        }
        let ir = self.take_snapshot(at)?;
        snapshots().insert(at, ir.clone());
        Ok(ir)
    }

    fn take_snapshot(&self, at: usize) -> Result<Option<Vec<u8>>> {
        let is_first = self.trace.executions[..at].iter().all(Execution::is_verifier);
        if is_first && Format::detect(&self.job.input) == Format::Text {
            return Ok(Some(self.job.input.clone()));
        }
        // Both write a file. Dumps go to stderr, unbuffered, which takes ten times as long.
        let written = match self.trace.manager {
            Manager::New => self.ir_at_limit(at)?,
            Manager::Legacy => self.stopped_at(self.boundary_before(at))?.and_then(|mir| {
                // llc runs to the end, and succeeds, when it never meets the boundary.
                module_of_mir(&mir).filter(|_| !has_machine_code(&mir)).map(String::into_bytes)
            }),
        };
        if written.is_some() { Ok(written) } else { self.dumped_before(at) }
    }

    /// The module that execution `at` leaves.
    pub fn ir_after(&self, at: usize) -> Result<Option<Vec<u8>>> {
        if self.is_llc_pipeline() {
            let mir = self.stopped_at(self.boundary_after(at))?;
            return Ok(mir.and_then(|mir| module_of_mir(&mir)).map(String::into_bytes));
        }
        let is_next = |e: &Execution| e.number.is_some() && !e.skipped;
        let next = self.trace.executions[at + 1..].iter().position(is_next);
        if let Some(ir) = next.map(|gap| self.ir_before(at + 1 + gap)).transpose()?.flatten() {
            return Ok(Some(ir));
        }
        let Some(number) = self.execution(at).number else { return Ok(None) };
        self.executor.output(&self.job.compiler.limited(number), &self.job.input)
    }

    pub fn mir_before(&self, at: usize) -> Result<Option<String>> {
        let Compile { compiler, input } = self.job;
        let Some(listed) = compiler.flags.value("run-pass") else {
            return self.stopped_at(self.boundary_before(at));
        };
        // `-run-pass` takes no notice of `-stop-before`, so the list itself is cut short.
        let passes: Vec<_> = ["none"].into_iter().chain(listed.split(',')).collect();
        let name = self.names.argument(self.execution(at));
        let mut places = (1..passes.len()).filter(|place| Some(passes[*place]) == name);
        let Some(place) = places.nth(self.trace.instance(at)) else { return Ok(None) };
        let earlier = passes[usize::from(place > 1)..place].join(",");
        let mir = self.executor.output(&compiler.with(&format!("-run-pass={earlier}")), input)?;
        Ok(mir.map(|mir| readable_mir(&String::from_utf8_lossy(&mir))))
    }

    pub fn stopped_at(&self, boundary: Option<Boundary>) -> Result<Option<String>> {
        let Some(boundary) = boundary.filter(|_| self.is_llc_pipeline()) else { return Ok(None) };
        let stopping = self.job.compiler.without(&["filetype"]).with(&boundary.stop());
        let mir = self.executor.output(&stopping, &self.job.input)?;
        Ok(mir.map(|mir| readable_mir(&String::from_utf8_lossy(&mir))))
    }

    fn ir_at_limit(&self, at: usize) -> Result<Option<Vec<u8>>> {
        let Some(number) = self.execution(at).number else { return Ok(None) };
        let file = self.executor.temp_file(".ll")?;
        let path = format!("-opt-bisect-print-ir-path={}", file.path().display());
        // A tool without the flag refuses at once.
        self.executor.compile_whole(
            &self.job.compiler.limited(number.saturating_sub(1)).with(&path),
            &self.job.input,
        )?;
        let ir = read(file.path())?;
        Ok((!ir.is_empty()).then_some(ir))
    }

    fn dumped_before(&self, at: usize) -> Result<Option<Vec<u8>>> {
        let this = self.execution(at);
        let mut dumping =
            self.job.compiler.without(&["filter-print-funcs"]).with("-print-module-scope");
        dumping = match (self.names.argument(this), self.trace.manager) {
            (Some(name), _) => dumping.with(&format!("-print-before={name}")),
            (None, Manager::New) => dumping.with("-print-before-all"),
            (None, Manager::Legacy) => return Ok(None),
        };
        let filter = this.function().filter(|name| !name.is_empty() && !name.contains(','));
        if let Some(function) = filter {
            dumping = dumping.with(&format!("-filter-print-funcs={function}"));
        }
        let earlier = self.trace.executions[..at].iter().filter(|e| {
            e.name == this.name
                && !e.is_passed_over()
                && (e.level == Level::Module || e.concerns(filter))
        });
        // The trace keeps a hanging compiler from being silent before it gets there.
        let dumping =
            if self.hangs { dumping.with(self.trace.manager.trace_flag()) } else { dumping };
        let log = self.executor.log(&dumping, &self.job.input, self.hangs)?;
        let log = String::from_utf8_lossy(&log.stderr);
        Ok(nth_module(&log, &this.name, earlier.count()).map(|module| module.as_bytes().to_vec()))
    }

    /// Why LLVM rejects this module, if it does.
    pub fn flaw_in(&self, ir: &[u8]) -> Result<Option<Rejection>> {
        let executor = self.executor;
        if let Some(toolchain) = &executor.toolchain {
            match executor.cx.pool.verify(toolchain, ir, &Default::default())? {
                Validity::Valid => return Ok(None),
                Validity::Invalid(rejection) => return Ok(Some(rejection)),
                Validity::Unknown => {}
            }
        }
        // Both tools verify what they read.
        let compiler = self.job.compiler.without(&["disable-verify"]);
        let reading = match compiler.tool {
            Tool::Opt => compiler.with("-passes=verify"),
            _ => compiler.with("-stop-after=verify"),
        };
        Ok(rejection(&executor.compile_whole(&reading, ir)?.stderr))
    }
}
