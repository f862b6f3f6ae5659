//! Saves what the culprit was given, and tries ever longer commands until one fails on it.

use std::path::PathBuf;

use interestingness::{Tool, triple_of, without_parameters};
use memchr::memmem;

use super::goal::Goal;
use super::saved::Saved;
use crate::case::Reproducer;
use crate::steps::isolate::output::trace::Manager;
use crate::steps::isolate::running::compiler::Compiler;
use crate::steps::isolate::running::files::Files;
use crate::steps::isolate::timeline::snapshot::Timeline;
use crate::trouble::Result;

/// Their backends give control flow a shape on which instruction selection relies.
const STRUCTURED_TARGETS: [&str; 3] = ["amdgcn", "r600", "spirv"];

pub struct Handover {
    pub before: Option<PathBuf>,
    pub reproducer: Option<Reproducer>,
}

pub struct Search<'a> {
    pub timeline: &'a Timeline<'a>,
    pub culprit: usize,
    /// The user's compiler, with whatever verifier it takes to see the fault.
    pub compiler: Compiler,
    pub goal: &'a dyn Goal,
    pub files: &'a Files<'a>,
}

impl Search<'_> {
    /// `ir` is the module before the culprit, or before instruction selection if that is earlier.
    pub fn run(&self, ir: Option<&[u8]>) -> Result<Handover> {
        let mut before = ir.map(|ir| self.files.before(ir)).transpose()?;
        let mut on_mir = None;
        if self.timeline.reads_machine_code(self.culprit) {
            let mir = self.loadable_mir()?;
            before = mir.as_ref().map(|mir| self.files.before(mir)).transpose()?;
            if let (Some(file), Some(mir)) = (&before, &mir) {
                on_mir = self.first_host(|llc| self.on_mir(llc, &self.saved(file.clone(), mir)))?;
            }
        }
        if on_mir.is_some() && self.timeline.starts_from_mir() {
            return Ok(Handover { before, reproducer: on_mir });
        }
        let is_late = ir.is_some_and(|ir| self.has_backend_rules(ir));
        let on = |ir| self.first_host(|compiler| self.on_ir(compiler, ir));
        let short = if on_mir.is_none() && is_late { on(ir)? } else { on_mir };
        let reproducer = match (short, on(ir.filter(|_| !is_late))?) {
            (Some(short), on_ir) => {
                let on_ir = on_ir.filter(|it| it.command != short.command).map(Box::new);
                Some(Reproducer { on_ir, ..short })
            }
            (None, on_ir) => on_ir,
        };
        Ok(Handover { before, reproducer })
    }

    /// Whether llc has prepared `ir` for instruction selection in ways that no verifier checks, so
    /// that a reduction could make of it what no earlier IR becomes.
    fn has_backend_rules(&self, ir: &[u8]) -> bool {
        if !self.timeline.is_llc_pipeline() || self.timeline.selection(self.culprit).is_none() {
            return false;
        }
        let triple = triple_of(ir).unwrap_or_default();
        let is_added = |line: &[u8]| {
            let name = memmem::find(line, b"@llvm.")
                .and_then(|at| line[at + 1..].split(|it| *it == b'(').next());
            name.is_some_and(|it| memmem::find(&self.timeline.job.input, it).is_none())
        };
        let mut declared = ir.split(|it| *it == b'\n').filter(|it| it.starts_with(b"declare "));
        STRUCTURED_TARGETS.iter().any(|it| triple.starts_with(it)) || declared.any(is_added)
    }

    /// A command for the real program is worth more than one for the library.
    fn first_host(
        &self,
        search: impl Fn(&Compiler) -> Result<Option<Reproducer>>,
    ) -> Result<Option<Reproducer>> {
        let program = self.timeline.executor.program(&self.compiler, self.compiler.tool);
        let library = self.compiler.is_library().then(|| self.compiler.clone());
        first_found([program, library].iter().flatten(), search)
    }

    fn saved<'s>(&'s self, file: PathBuf, module: &'s [u8]) -> Saved<'s> {
        Saved { executor: self.timeline.executor, goal: self.goal, file, module }
    }

    fn argument(&self) -> Option<&str> {
        self.timeline.names.argument(self.timeline.execution(self.culprit))
    }

    /// llc cannot read back all the MIR that it writes.
    fn loadable_mir(&self) -> Result<Option<Vec<u8>>> {
        let Timeline { executor, job, .. } = self.timeline;
        let Some(mir) = self.timeline.mir_before(self.culprit)? else { return Ok(None) };
        let loads = match executor.program(&job.compiler, Tool::Llc) {
            Some(llc) => {
                executor.compile_whole(&llc.with("-run-pass=none"), mir.as_bytes())?.success()
            }
            None => true,
        };
        Ok(loads.then(|| mir.into_bytes()))
    }

    fn on_mir(&self, llc: &Compiler, saved: &Saved) -> Result<Option<Reproducer>> {
        if llc.is_library() {
            return Ok(None);
        }
        if let Some(pass) = self.argument().filter(|_| !self.goal.needs_output())
            && let Some(found) =
                saved.shortest(&llc.with(&format!("-run-pass={pass}")), None, true)?
        {
            return Ok(Some(found));
        }
        self.resuming(llc, saved, self.culprit)
    }

    fn on_ir(&self, compiler: &Compiler, ir: Option<&[u8]>) -> Result<Option<Reproducer>> {
        if let Some(ir) = ir {
            let saved = self.saved(self.files.before(ir)?, ir);
            let found = match (self.timeline.is_llc_pipeline(), self.timeline.trace.manager) {
                (true, _) => self.in_llc(compiler, &saved)?,
                (false, Manager::Legacy) => self.by_legacy_flag(compiler, &saved)?,
                (false, Manager::New) => self.in_new_pipeline(compiler, &saved, ir)?,
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        let input = &self.timeline.job.input;
        let saved = self.saved(self.files.start(input)?, input);
        if let Some(found) = self.part_of_pipeline(compiler, &saved)? {
            return Ok(Some(found));
        }
        let stop = self.timeline.boundary_after(self.culprit);
        let stop = stop.filter(|_| self.timeline.is_llc_pipeline() && !self.goal.needs_output());
        let stopping = stop.map(|stop| compiler.with(&stop.stop()));
        first_found(stopping.iter().chain([compiler]), |compiler| {
            saved.shortest(compiler, None, false)
        })
    }

    fn in_new_pipeline(
        &self,
        compiler: &Compiler,
        saved: &Saved,
        ir: &[u8],
    ) -> Result<Option<Reproducer>> {
        let spellings = self.timeline.names.spellings(self.timeline.execution(self.culprit));
        let alone = |saved: &Saved| {
            first_found(&spellings, |pass| {
                saved.shortest(&compiler.with(&format!("-passes={pass}")), None, true)
            })
        };
        if let Some(found) = alone(saved)? {
            return Ok(Some(found));
        }
        if let Some(ordered) = self.with_use_lists()? {
            if let Some(found) = alone(&self.saved(self.files.before(&ordered)?, &ordered))? {
                return Ok(Some(found));
            }
            self.files.before(ir)?;
        }
        self.part_of_pipeline(compiler, saved)
    }

    /// A dump loses the order of uses, and so of predecessors, on which many bugs depend.
    fn with_use_lists(&self) -> Result<Option<Vec<u8>>> {
        let Timeline { executor, job, .. } = self.timeline;
        let Some(number) = self.timeline.execution(self.culprit).number else { return Ok(None) };
        let stopping =
            job.compiler.limited(number.saturating_sub(1)).with("-preserve-ll-uselistorder");
        executor.output(&stopping, &job.input)
    }

    fn part_of_pipeline(&self, compiler: &Compiler, saved: &Saved) -> Result<Option<Reproducer>> {
        let Some(pipeline) = &self.timeline.names.pipeline else { return Ok(None) };
        // A bare library cannot spell out `default<O3>`, and the culprit hides inside it.
        let is_listed =
            |name: &&str| pipeline.passes().iter().any(|pass| without_parameters(pass) == *name);
        let culprit = self.argument().filter(is_listed);
        let found = saved.shortest_pipeline(compiler, pipeline, culprit)?;
        Ok(found.map(|(found, _)| Reproducer {
            one_pass: found.one_pass && culprit.is_some(),
            ..found
        }))
    }

    fn by_legacy_flag(&self, opt: &Compiler, saved: &Saved) -> Result<Option<Reproducer>> {
        let Some(pass) = self.argument() else { return Ok(None) };
        let idle = opt.retaining(|name| name != "O" && !self.timeline.names.is_argument(name));
        saved.shortest(&idle.with(&format!("-{pass}")), Some(pass), true)
    }

    fn in_llc(&self, llc: &Compiler, saved: &Saved) -> Result<Option<Reproducer>> {
        let selection = self.timeline.selection(self.culprit);
        // llc does not verify where it stops, but opt does, and it can run llc's IR passes.
        if selection.is_none()
            && !self.goal.needs_output()
            && let Some(pass) = self.argument()
            && let Some(opt) = self.optimiser_of(llc)?
        {
            let by_name = saved.shortest(&opt.with(&format!("-passes={pass}")), None, true)?;
            let found = if by_name.is_some() { by_name } else { self.by_legacy_flag(&opt, saved)? };
            if found.is_some() {
                return Ok(found);
            }
        }
        self.resuming(llc, saved, selection.unwrap_or(self.culprit))
    }

    fn optimiser_of(&self, llc: &Compiler) -> Result<Option<Compiler>> {
        let executor = self.timeline.executor;
        let llc =
            llc.retaining(|it| !llc.flags.selects_passes(it) && !["O", "filetype"].contains(&it));
        if let Some(opt) = llc.library_optimiser() {
            return Ok(Some(opt));
        }
        let Some(opt) = executor.program(&llc, Tool::Opt) else { return Ok(None) };
        let help = executor.help(&opt)?;
        Ok(Some(opt.retaining(|name| help.lists(name))))
    }

    /// Runs llc's pipeline from execution `from`: as far as the culprit, or else to the end.
    fn resuming(&self, llc: &Compiler, saved: &Saved, from: usize) -> Result<Option<Reproducer>> {
        let Some(start) = self.timeline.boundary_before(from) else { return Ok(None) };
        let resumed = llc.without(&["run-pass"]).with(&start.start());
        if let Some(stop) =
            self.timeline.boundary_after(self.culprit).filter(|_| !self.goal.needs_output())
            && let Some(found) =
                saved.shortest(&resumed.with(&stop.stop()), None, from == self.culprit)?
        {
            return Ok(Some(found));
        }
        saved.shortest(&resumed, None, false)
    }
}

fn first_found<T>(
    items: impl IntoIterator<Item = T>,
    search: impl Fn(T) -> Result<Option<Reproducer>>,
) -> Result<Option<Reproducer>> {
    items.into_iter().find_map(|item| search(item).transpose()).transpose()
}
