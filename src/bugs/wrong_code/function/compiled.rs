//! A module and what a compiler made of it, compared on one function's inputs.

use std::sync::Arc;

use interpreter::function::{
    self as interpreted, Behaviour, Budget, Counterexample, Input, Search, Verdict,
};
use ir::{Module, Symbol};

use super::compiler::{Compiler, ir_in};
use super::instrumented::is_instrumented;
use super::native::{Program, Seen};
use crate::bugs::wrong_code::build::{Made, Unbuilt};
use crate::trouble::Result;

/// How many inputs one process takes.
const BATCH: u64 = 2_000;
/// How many of a batch's mismatches are tried again alone.
const MOST_SUSPECTS: usize = 3;
/// Each try of a simpler input starts a process.
const MOST_NATIVE_SIMPLIFICATIONS: usize = 40;
/// An input that is run alone gets this many times its share of a batch's time.
const SLACK: u32 = 4;

pub struct Compiled {
    pub compiler: Compiler,
    pub module: Arc<Module>,
    /// IR, MIR or an object file.
    pub output: Vec<u8>,
    runnable: Runnable,
}

#[derive(Clone)]
enum Runnable {
    Ir(Arc<Module>),
    Code(Arc<Program>),
}

/// What the output does on one input.
pub enum Outcome {
    Right,
    Wrong(Box<Counterexample>),
    Unknown(String),
}

/// One search of one function.
pub struct Effort<'a> {
    pub seed: u64,
    pub budget: Budget,
    /// Tried first, and then varied.
    pub near: &'a [Input],
    /// Numbers for the parameters that those inputs lack.
    pub values: &'a [u64],
    pub stop: &'a (dyn Fn() -> bool + Sync),
}

#[derive(Default)]
pub struct Tried {
    pub found: Option<Counterexample>,
    /// Those on which the two sides were compared.
    pub inputs: u64,
    /// Why some were not, or none.
    pub obstacle: Option<String>,
}

impl Compiled {
    pub fn new(compiler: &Compiler, module: Arc<Module>) -> Made<Self> {
        let input = module.print();
        let output = established!(compiler.compile(&input));
        if is_instrumented(&input, &output) {
            return Ok(Err(Unbuilt::Unrun(
                "it needs the runtime of a sanitizer or a profiler; leave that flag or pass out",
            )));
        }
        Self::with_output(compiler, module, output)
    }

    /// `output` may be that of other flags, or of another LLVM.
    pub fn with_output(compiler: &Compiler, module: Arc<Module>, output: Vec<u8>) -> Made<Self> {
        let runnable = match &compiler.native {
            Some(runner) => {
                runner.link(&compiler.build, &module, &output)?.map(|it| Runnable::Code(it.into()))
            }
            None => ir_in(&output).map(|it| Runnable::Ir(compiler.judged(it).into())),
        };
        Ok(runnable.map(|runnable| Self { compiler: compiler.clone(), module, output, runnable }))
    }

    /// Compiles nothing, so the output is not that of `module`.
    pub fn assumed_for(&self, module: Module) -> Self {
        let (compiler, output, runnable) =
            (self.compiler.clone(), self.output.clone(), self.runnable.clone());
        Self { compiler, module: module.into(), output, runnable }
    }

    /// The IR as the compiler printed it.
    pub fn printed_ir(&self) -> Option<Vec<u8>> {
        self.ir().and_then(|_| Some(ir_in(&self.output).ok()?.print()))
    }

    pub fn ir(&self) -> Option<&Module> {
        if let Runnable::Ir(after) = &self.runnable { Some(after) } else { None }
    }

    pub fn check(&self, function: Symbol, input: &Input) -> Result<Outcome> {
        match &self.runnable {
            Runnable::Ir(after) => Ok(Outcome::of_ir(&self.module, after, function, input)),
            Runnable::Code(program) => match interpreted::replay(&self.module, function, input) {
                Ok(expected) => self.alone(program, function, (input.clone(), expected)),
                Err(ending) => Ok(Outcome::Unknown(ending.to_string())),
            },
        }
    }

    pub fn search(&self, function: Symbol, effort: &Effort) -> Result<Tried> {
        let unrun = |why: String| Ok(Tried { obstacle: Some(why), ..Tried::default() });
        let mut search = match Search::new(&self.module, function, effort.seed) {
            Ok(search) => search,
            Err(cannot) => return unrun(cannot.why),
        };
        search.suggest(effort.values);
        effort.near.iter().for_each(|input| search.start_from(input));
        match &self.runnable {
            Runnable::Ir(after) => match search.refute(after, effort.budget, effort.stop) {
                Ok(found) => {
                    Ok(Tried { found, inputs: search.statistics().compared, obstacle: None })
                }
                Err(cannot) => unrun(cannot.why),
            },
            Runnable::Code(program) => self.search_natively(program, function, search, effort),
        }
    }

    fn search_natively(
        &self,
        program: &Program,
        function: Symbol,
        mut search: Search,
        Effort { budget, stop, .. }: &Effort,
    ) -> Result<Tried> {
        let (mut tried, batches) = (Tried::default(), budget.inputs.div_ceil(BATCH).max(1));
        let batch = Budget { inputs: budget.inputs / batches, steps: budget.steps / batches };
        for _ in (0..batches).take_while(|_| !stop()) {
            let examples = match search.examples(batch, stop) {
                Ok(examples) => examples,
                Err(cannot) => return Ok(Tried { obstacle: Some(cannot.why), ..tried }),
            };
            let (mut suspects, count) = (Vec::new(), examples.len());
            let seen = program.run((&self.module, function), &examples, 1)?;
            for (example, seen) in examples.into_iter().zip(seen) {
                match seen {
                    Seen::Right => tried.inputs += 1,
                    Seen::Wrong(_) => suspects.push(example),
                    Seen::Unknown(why) => _ = tried.obstacle.get_or_insert(why),
                    Seen::NotReached => {}
                }
            }
            // An earlier input may have left something behind, or have used up the time.
            for example in suspects.into_iter().take(MOST_SUSPECTS) {
                if let Outcome::Wrong(found) = self.alone(program, function, example)? {
                    return Ok(Tried { found: Some(*found), inputs: tried.inputs + 1, ..tried });
                }
            }
            if count == 0 || tried.inputs == 0 {
                break;
            }
        }
        Ok(tried)
    }

    fn alone(&self, code: &Program, function: Symbol, it: (Input, Behaviour)) -> Result<Outcome> {
        let seen = code.run((&self.module, function), std::slice::from_ref(&it), SLACK)?.pop();
        Ok(match (seen, it.0) {
            (Some(Seen::Right), _) => Outcome::Right,
            (Some(Seen::Wrong(mismatch)), input) => {
                let unproved = interpreted::unproved_on(&self.module, function, &input);
                Outcome::Wrong(Counterexample { input, mismatch, unproved }.into())
            }
            (Some(Seen::Unknown(why)), _) => Outcome::Unknown(why),
            _ => Outcome::Unknown("the driver does not get to it".into()),
        })
    }

    /// With smaller objects and plainer numbers.
    pub fn simplified(&self, function: Symbol, found: Counterexample) -> Result<Counterexample> {
        let program = match &self.runnable {
            Runnable::Ir(after) => {
                return Ok(interpreted::simplified(&self.module, after, function, found));
            }
            // Each try would last until its limit.
            Runnable::Code(_) if found.mismatch.got.contains("endless") => return Ok(found),
            Runnable::Code(program) => program,
        };
        let (start, kind, mut best) = (found.input.clone(), found.mismatch.kind, Ok(found));
        let keeps = &mut |input: &Input, expected: &Behaviour| {
            let tried = best
                .is_ok()
                .then(|| self.alone(program, function, (input.clone(), expected.clone())));
            match tried {
                Some(Ok(Outcome::Wrong(it)))
                    if it.mismatch.kind == kind && it.unproved.is_empty() =>
                {
                    best = Ok(*it);
                    return true;
                }
                Some(Err(trouble)) => best = Err(trouble),
                _ => {}
            }
            false
        };
        interpreted::simplify(&self.module, function, &start, MOST_NATIVE_SIMPLIFICATIONS, keeps);
        best
    }
}

impl Outcome {
    pub fn of_ir(before: &Module, after: &Module, function: Symbol, input: &Input) -> Self {
        match interpreted::check(before, after, function, input) {
            Verdict::Refines => Self::Right,
            Verdict::Differs(found) => Self::Wrong(found.into()),
            Verdict::NoReference(ending) => Self::Unknown(ending.to_string()),
            Verdict::Undecided(why) => Self::Unknown(why),
        }
    }
}
