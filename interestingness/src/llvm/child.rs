//! What a forked child does with one candidate: what opt and llc would do.

use std::fs::File;

use super::library::{Library, Machine, Target};
use super::module::{Context, Module};
use super::notes::{Note, Reached, give_up};
use super::warm::{self, Need, Warm};
use super::{crash, diagnostic};
use crate::protocol::Compile;
use crate::worker::huge_pages;
use crate::{Emit, Pipeline};

pub(super) struct Child<'a> {
    pub library: &'a mut Library,
    pub context: Context,
    pub warm: &'a mut Warm,
    pub task: &'a Compile,
    pub notes: &'a File,
}

/// A message, and whose fault it is.
type Stop = (Reached, String);

impl Child<'_> {
    /// Returns the exit status. `source` ends in a NUL.
    pub fn run(self, source: &[u8], output: &File, symbolize: bool) -> i32 {
        let (notes, pipeline) = (self.notes, &self.task.pipeline);
        for (name, value) in &self.task.env {
            // SAFETY: the process has one thread.
            unsafe { std::env::set_var(name, value) };
        }
        crash::arm(self.library.api, notes, symbolize);
        let compiled = self.compile(source, output);
        // A check of validity runs little of what a test does.
        if pipeline.needs_targets() {
            huge_pages::before_child_exits();
        }
        match compiled {
            Ok(()) => diagnostic::saw_error().into(),
            Err((stage, message)) => {
                Note::Reached(stage).write(notes);
                diagnostic::say(&message);
                1
            }
        }
    }

    fn compile(mut self, source: &[u8], output: &File) -> Result<(), Stop> {
        let Compile { pipeline, flags, product, .. } = self.task;
        if !flags.is_empty() {
            self.library.parse_flags(flags);
            self.warm.cool();
        }
        self.library.write_to(product.map(|_| output)).unwrap_or_else(|error| give_up(error));
        let module = self.read(source)?;
        if let Some(passes) = &pipeline.passes {
            self.optimize(module, passes).map_err(|message| (Reached::Setup, message))?;
        }
        match (pipeline.codegen, product) {
            _ if diagnostic::saw_error() => {}
            (Some(emit), _) => {
                self.generate(module, emit).map_err(|text| (Reached::Setup, text))?
            }
            (None, Some(product)) => self.library.print(module, *product),
            (None, None) => {}
        }
        Ok(())
    }

    fn read(&self, source: &[u8]) -> Result<Module, Stop> {
        let Compile { verify, allow_broken_debug_info, ref pipeline, .. } = *self.task;
        Note::Reached(if verify { Reached::Reading } else { Reached::Running }).write(self.notes);
        let invalid = |message| (Reached::Reading, message);
        let module = Module::parse(self.library.api, self.context, source).map_err(invalid)?;
        if let Some(triple) = &pipeline.triple {
            module.set_triple(&self.library.normal_triple(triple));
        }
        if verify {
            let was_stripped = diagnostic::stripped_debug_info();
            if was_stripped && !allow_broken_debug_info {
                return Err(invalid(String::new()));
            }
            if was_stripped || pipeline.triple.is_some() || !module.was_verified_when_read() {
                let broken = |why| invalid(format!("{why}error: input module is broken!"));
                module.verify().map_err(broken)?;
            }
            Note::Reached(Reached::Running).write(self.notes);
        }
        Ok(module)
    }

    fn optimize(&mut self, module: Module, passes: &str) -> Result<(), String> {
        let pipeline = &self.task.pipeline;
        // Without a target that it knows, opt carries on with generic costs.
        let target = self.library.target(pipeline, module.triple(), 0)?;
        let machine = self.machine_for(module, &target).ok();
        let infers_layout = self.library.major().is_some_and(|major| major >= 18);
        if let Some(machine) = machine.filter(|_| infers_layout && !module.has_data_layout()) {
            self.library.use_layout_of(machine, module);
        }
        self.library.run_passes(module, passes, machine, pipeline)?;
        // Starting a second pipeline is dear, so `verify` runs only to fail in opt's own words.
        if !pipeline.disable_verify && module.verify().is_err() {
            self.library.run_passes(module, "verify", machine, &Pipeline::default())?;
        }
        Ok(())
    }

    fn generate(mut self, module: Module, emit: Emit) -> Result<(), String> {
        let pipeline = &self.task.pipeline;
        let named = Some(module.triple()).filter(|triple| !triple.is_empty());
        let triple = named.unwrap_or_else(|| self.library.default_triple());
        let target = self.library.target(pipeline, triple, pipeline.opt_level.unwrap_or(2))?;
        let machine = self.machine_for(module, &target)?;
        self.library.use_layout_of(machine, module);
        let verify = !pipeline.disable_verify;
        let codegen = self.warm.take_codegen(self.library, &target, emit, verify)?;
        self.note_need(Need::Codegen { target, emit, verify });
        self.library.generate(&codegen, module);
        if self.task.product.is_some() {
            self.library.close(codegen);
        }
        Ok(())
    }

    /// As in the tools, `-mcpu` is a default for each function and `-mattr` adds to its features.
    fn machine_for(&mut self, module: Module, target: &Target) -> Result<Machine, String> {
        for function in module.functions() {
            if !target.cpu.is_empty() && function.attribute("target-cpu").is_none() {
                function.set_attribute("target-cpu", target.cpu.as_bytes());
            }
            if !target.features.is_empty() {
                let own = function.attribute("target-features").filter(|own| !own.is_empty());
                let all: Vec<_> = own.into_iter().chain([target.features.as_bytes()]).collect();
                function.set_attribute("target-features", &all.join(&b','));
            }
        }
        let machine = self.warm.machine(self.library, target)?;
        self.note_need(Need::Machine(target.clone()));
        let Compile { pipeline, reuses_process, .. } = self.task;
        let may_compile = *reuses_process
            && pipeline.codegen.is_some()
            && !pipeline.llvm_args.iter().any(|flag| may_count(flag));
        let need = if may_compile { Need::FirstCompile } else { Need::Subtarget };
        warm::samples(module).for_each(|sample| self.note_need(need(target.clone(), sample)));
        Ok(machine)
    }

    fn note_need(&self, need: Need) {
        if self.task.flags.is_empty() && !self.warm.is_full() && !self.warm.has(&need) {
            Note::Needed(need).write(self.notes);
        }
    }
}

/// LLVM compares flags such as `-opt-bisect-limit=9` with counters that it never resets.
fn may_count(flag: &str) -> bool {
    let value = flag.split_once('=').map_or(flag, |(_, value)| value);
    flag.contains("counter") || value.trim_start_matches('-').starts_with(char::is_numeric)
}
