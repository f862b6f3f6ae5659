//! One guilty unit as IR: the functions at fault, and the least of it that still misbehaves.

use std::collections::HashSet;
use std::sync::Arc;

use interestingness::demangle;
use ir::{Module, Symbol};

use super::functions::{sparing, split, switchable, symbol_name};
use super::objects::BadObjects;
use super::relinker::{BUILD_TIME, RestOfProgram};
use crate::bisection::{Mark, range};
use crate::bugs::wrong_code::build::{Build, Runner};
use crate::bugs::wrong_code::miscompile::Miscompile;
use crate::bugs::wrong_code::replay::self_contained;
use crate::case::Translation;
use crate::files::write;
use crate::parallel::each;
use crate::trouble::Result;

/// Each costs a bisection. More than one is needed where inlining is.
const MOST_FUNCTIONS: usize = 6;

pub struct Suspect {
    build: Build,
    rest_of_program: RestOfProgram,
    /// What is compiled in place of the unit.
    text: Vec<u8>,
    /// The symbols that have to be optimised. None has, if a pass on the whole module is at fault.
    pub functions: Vec<String>,
    /// The symbols that do not.
    pub cleared: HashSet<String>,
}

impl Suspect {
    /// `None` if the program behaves when opt and llc stand in for the compiler.
    pub fn isolate(bad: &BadObjects, unit: usize, program: &Translation) -> Result<Option<Self>> {
        let (relinker, module) = (bad.relinker.clone(), Module::read(program.module.clone())?);
        let substitutes = bad.substitutes(&bad.units);
        let rest_of_program = RestOfProgram { relinker, substitutes, unit, remainder: None };
        let cx = bad.relinker.cx.with(|it| it.timeout = Some(BUILD_TIME));
        for opt in &program.opts {
            let build = Build::of(&cx, program, opt, Runner::Native)?;
            let hosted = Build { host: Some(Arc::new(rest_of_program.clone())), ..build.clone() };
            let found = guilty_functions(bad, &hosted, &module)?;
            let Some((functions, cleared)) = found else { continue };
            let name = |function: &Symbol| symbol_name(&module, *function);
            let mut suspect = Self {
                build,
                rest_of_program,
                text: sparing(&module, &cleared),
                functions: functions.iter().map(name).collect(),
                cleared: cleared.iter().map(name).collect(),
            };
            if !functions.is_empty() {
                suspect.try_apart(bad, split(&module, &functions, &cleared))?;
            }
            return Ok(Some(suspect));
        }
        Ok(None)
    }

    /// Every later compile is then of a few functions, and only they are recorded.
    fn try_apart(&mut self, bad: &BadObjects, [first, rest]: [Vec<u8>; 2]) -> Result<()> {
        let rest = self_contained(&Module::read(rest)?).print();
        let Ok(rest) = self.build.unoptimised().generate(&rest)? else { return Ok(()) };
        let path = bad.relinker.cx.temp_folder()?.keep().join("rest.o");
        write(&path, rest)?;
        self.rest_of_program.remainder = Some(path);
        let whole = self_contained(&Module::read(first.clone())?).print();
        let is_alike = bad.mark(self.hosted().build(&first))? == Mark::Bad
            && bad.mark(self.hosted().unoptimised().build(&whole))? == Mark::Good;
        if is_alike {
            self.text = first;
        } else {
            self.rest_of_program.remainder = None;
        }
        Ok(())
    }

    fn hosted(&self) -> Build {
        Build { host: Some(Arc::new(self.rest_of_program.clone())), ..self.build.clone() }
    }

    pub fn miscompile(&self, bad: &BadObjects) -> Miscompile {
        let build = self.hosted();
        Miscompile {
            control: Some(build.unoptimised()),
            build,
            module: self.text.clone().into(),
            expected: bad.expected.clone(),
            actual: bad.actual.clone(),
            failure: bad.failure.clone(),
            is_proved: false,
        }
    }

    /// Demangled, for a sentence.
    pub fn function_list(&self) -> String {
        let names = self.functions.iter().take(MOST_FUNCTIONS).map(|it| demangle(it));
        let more = self.functions.len().checked_sub(MOST_FUNCTIONS).filter(|it| *it > 0);
        names
            .chain(more.map(|count| format!("some of {count} more")))
            .collect::<Vec<_>>()
            .join(", ")
    }
}

/// The functions that have to be optimised and those that do not. `None` if `build` gets it right.
fn guilty_functions(
    bad: &BadObjects,
    build: &Build,
    module: &Module,
) -> Result<Option<(Vec<Symbol>, HashSet<Symbol>)>> {
    let mut found = (Vec::new(), HashSet::new());
    for with_inline in [false, true] {
        let all = switchable(module, with_inline);
        let others = |optimised: &[Symbol]| {
            let optimised: HashSet<_> = optimised.iter().collect();
            all.iter().filter(|it| !optimised.contains(it)).copied().collect::<HashSet<_>>()
        };
        let judge =
            |optimised: &[Symbol]| bad.mark(build.build(&sparing(module, &others(optimised))));
        match judge(&[])? {
            Mark::Bad => found = (Vec::new(), others(&[])),
            Mark::Skip => break,
            Mark::Good => {
                // A compile costs as much as it optimises, so halves go alone while one is enough.
                let (jobs, mut rest) = (bad.relinker.cx.jobs, &all[..]);
                while rest.len() > 1 {
                    let halves = <[&[Symbol]; 2]>::from(rest.split_at(rest.len() / 2));
                    let marks = each(jobs, &halves, |half| judge(half))?;
                    let Some(bad) = marks.iter().position(|it| *it == Mark::Bad) else { break };
                    rest = halves[bad];
                }
                let needed = range::needed(jobs, rest, MOST_FUNCTIONS, judge)?.items;
                let is_bad = judge(&needed)? == Mark::Bad;
                return Ok(is_bad.then(|| (needed.clone(), others(&needed))));
            }
        }
    }
    Ok((bad.mark(build.build(&sparing(module, &found.1)))? == Mark::Bad).then_some(found))
}
