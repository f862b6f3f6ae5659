//! What a program should do, by the interpreter, and how a compiled one can differ from that.

use std::time::Duration;

use interestingness::{Behaviour, Ending, Run};
use interpreter::{Limit, Limits, Stop, unproved, without};
use ir::{Bytes, Module};
use signal_hook::consts::SIGILL;

use super::build::{Build, Made, Runner, Unbuilt};
use crate::case::{NoBug, Undefined};

/// A longer run is recorded natively, and only a part of it is interpreted.
pub const MOST_STEPS: u64 = 200_000_000;
/// The steps that any run may take, beyond its share of an earlier run's.
const SPARE_STEPS: u64 = 20_000;
/// Where no native run can tell, an output must outlast this many times the patience to be endless.
/// After a long run, that cannot be waited for.
const MOST_GROWTH: u64 = 250;
const LONG_RUN: u64 = MOST_STEPS / 16;
/// Starting a process, and then far more than a compiled instruction ever takes.
const START_TIME: Duration = Duration::from_millis(300);
const STEP_TIME: Duration = Duration::from_nanos(100);
/// A `--run` command may link, or start an emulator.
const SHELL_TIME: Duration = Duration::from_secs(5);

/// Taking promises out may change what runs, and so bring others into play.
const MOST_REMOVALS: usize = 4;

/// A run that the LangRef leaves no choice in.
#[derive(Clone, Debug)]
pub struct Reference {
    pub behaviour: Behaviour,
    pub steps: u64,
}

/// What the interpreter makes of the optimiser's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpreted {
    Right,
    /// It runs to a defined end, but not the right one.
    Different,
    Endless,
    /// The optimiser has brought in undefined behaviour, or an abort.
    Undefined,
    Unknown,
}

pub fn interpret(module: &Module, steps: u64) -> interpreter::Run {
    interpreter::run(module, &within(steps))
}

pub fn within(steps: u64) -> interpreter::Options {
    interpreter::Options { limits: Limits { steps, ..Limits::default() }, ..Default::default() }
}

/// `module` without the promises that the interpreter does not check, and what that must do.
pub fn plain(module: &Module) -> Option<(Bytes, Reference)> {
    use interpreter::Ending::{Finished, NotDeterministic};
    let mut rest = None;
    for _ in 0..MOST_REMOVALS {
        let module = rest.as_ref().unwrap_or(module);
        let run = interpret(module, MOST_STEPS);
        let promises = unproved(module, &run);
        if promises.is_empty() {
            return Some((module.print().into(), Reference::of(&run)?));
        }
        let can_go_on = matches!(run.ending, Finished(_) | NotDeterministic(_));
        (can_go_on && promises.iter().any(|it| it.is_removable())).then_some(())?;
        rest = Some(without(module, &promises));
    }
    None
}

impl Reference {
    /// Only of a run that relies on nothing unproved.
    pub fn proved(module: &Module, run: &interpreter::Run) -> Option<Self> {
        Self::of(run).filter(|_| unproved(module, run).is_empty())
    }

    pub fn of(run: &interpreter::Run) -> Option<Self> {
        let interpreter::Ending::Finished(status) = run.ending else { return None };
        let ending = Ending::Exit(status.into());
        Some(Self { behaviour: Behaviour { ending, stdout: run.output.clone() }, steps: run.steps })
    }

    /// The steps after which a changed form of the program is taken never to end.
    pub fn patience(&self) -> u64 {
        self.steps.saturating_mul(4) + SPARE_STEPS
    }

    pub fn time_limit(&self, runner: &Runner) -> Duration {
        let start = if matches!(runner, Runner::Shell(_)) { SHELL_TIME } else { START_TIME };
        start + STEP_TIME.mul_f64(self.steps as f64)
    }

    pub fn options_for_output(&self) -> interpreter::Options {
        interpreter::Options { any_choice: true, ..within(self.patience().saturating_mul(4)) }
    }

    pub fn interpret_output(&self, optimised: &[u8]) -> Option<interpreter::Run> {
        let module = Module::read(optimised.to_vec()).ok()?;
        Some(interpreter::run(&module, &self.options_for_output()))
    }

    pub fn read(&self, optimised: &[u8]) -> Interpreted {
        self.interpret_output(optimised).map_or(Interpreted::Unknown, |run| self.judge(&run))
    }

    fn judge(&self, run: &interpreter::Run) -> Interpreted {
        use interpreter::Ending::*;
        match (Self::of(run), &run.ending) {
            (Some(seen), _) if seen.behaviour == self.behaviour => Interpreted::Right,
            (Some(_), _) => Interpreted::Different,
            (_, OverLimit(Limit::Steps | Limit::Output)) => Interpreted::Endless,
            (_, Undefined(_) | Aborted(_)) => Interpreted::Undefined,
            _ => Interpreted::Unknown,
        }
    }

    /// Finishes the build and runs it until it behaves, at most `times` times. Gives the last run,
    /// or `None` if it behaved. `slack` multiplies the time that it gets.
    pub fn mismatch(
        &self,
        build: &Build,
        optimised: &[u8],
        times: usize,
        slack: u32,
    ) -> Made<Option<Run>> {
        if build.runner == Runner::Interpreter {
            // One instruction may become a loop, as a wide division does.
            let grown = (self.steps * if slack > 1 { MOST_GROWTH } else { 1 }).min(LONG_RUN);
            let steps = self.steps.max(grown);
            return Ok(Self { steps, ..self.clone() }.interpreted_mismatch(optimised));
        }
        // What never ends in the interpreter is not merely slow on a busy machine.
        let slack =
            if slack > 1 && self.read(optimised) == Interpreted::Endless { 1 } else { slack };
        let (program, limit, mut last) =
            (established!(build.finish(optimised)), self.time_limit(&build.runner) * slack, None);
        for _ in 0..times {
            let seen = established!(build.mismatch(&program.command, &self.behaviour, limit));
            let Some(run) = seen else { return Ok(Ok(None)) };
            let is_ir_sound =
                || matches!(self.read(optimised), Interpreted::Right | Interpreted::Unknown);
            if run.ending.shell_status() == Some(128 + SIGILL) && is_ir_sound() {
                return Ok(Err(Unbuilt::IllegalInstruction));
            }
            if last.insert(run).ending == Ending::TimedOut {
                break;
            }
        }
        Ok(Ok(last))
    }

    /// The interpreter's run, in the form of a process's.
    fn interpreted_mismatch(&self, optimised: &[u8]) -> Result<Option<Run>, Unbuilt> {
        let run =
            self.interpret_output(optimised).ok_or(Unbuilt::Unread("it is too large".into()))?;
        let ending = match (self.judge(&run), Self::of(&run)) {
            (Interpreted::Right, _) => return Ok(None),
            (Interpreted::Different, Some(seen)) => seen.behaviour.ending,
            (Interpreted::Endless, _) if self.steps < LONG_RUN => Ending::TimedOut,
            (Interpreted::Undefined, _) => Ending::Signal(SIGILL),
            _ => return Err(Unbuilt::Unread(obstacle(&run))),
        };
        Ok(Some(Run {
            stdout: run.output,
            stderr: run.ending.to_string().into(),
            ..Run::ended(ending)
        }))
    }
}

/// Why a run is no reference, as a clause.
pub fn obstacle(run: &interpreter::Run) -> String {
    use interpreter::Ending::{NotDeterministic, Unsupported};
    let clause = match (&run.ending, &run.exhausted) {
        (Unsupported(Stop { what, at, .. }), _) => {
            let at = at.as_ref().and_then(|it| it.source.as_ref());
            let at = at.map(|it| format!(" ({it})")).unwrap_or_default();
            format!("the interpreter does not know {what:.100}{at}")
        }
        (ending @ NotDeterministic(_), _) => format!("LLVM may choose, as the program is {ending}"),
        (_, Some(stop)) => stop.to_string(),
        (other, _) => format!("the interpreter's run is {other}"),
    };
    format!("{clause:.600}")
}

/// The answer for a program that the interpreter stops.
pub fn undefined(stop: &Stop) -> NoBug {
    let printable = |text: &str| text.replace(char::is_control, " ");
    let mut places = stop.origin.iter().chain(&stop.at).map(|at| crate::case::Place {
        function: printable(&at.function_name),
        instruction: Some(printable(&at.text)),
        source: at.source.as_ref().map(|source| printable(&source.to_string())),
    });
    let (what, cause, used) = (stop.what.clone(), places.next(), places.next());
    let message = format!("the program has undefined behaviour, so no pass is to blame: {stop}");
    NoBug::Undefined(Undefined { what, cause, used, message, oracle: "interpreter" }.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn program(body: &str, rest: &str) -> Module {
        Module::read(format!("define i32 @main() {{\n{body}\n}}\n{rest}\n")).unwrap()
    }

    fn returning(status: u8) -> Reference {
        Reference::of(&interpret(&program(&format!("ret i32 {status}"), ""), MOST_STEPS)).unwrap()
    }

    #[test]
    fn an_optimisers_output_is_wrong_only_on_evidence() {
        for (body, rest, verdict) in [
            ("ret i32 3", "", Interpreted::Right),
            ("ret i32 4", "", Interpreted::Different),
            ("br label %l\nl:\nbr label %l", "", Interpreted::Endless),
            ("ret i32 poison", "", Interpreted::Undefined),
            (
                "%v = call i32 @mystery()\nret i32 %v",
                "declare i32 @mystery()",
                Interpreted::Unknown,
            ),
            // Inlining may make a frame larger than the stack.
            ("%a = alloca [9000000 x i8]\nret i32 3", "", Interpreted::Unknown),
        ] {
            assert_eq!(returning(3).read(&program(body, rest).print()), verdict, "{body}");
        }
    }

    #[test]
    fn output_that_cannot_be_interpreted_neither_passes_nor_fails() {
        let unread = program("%v = call i32 @mystery()\nret i32 %v", "declare i32 @mystery()");
        let seen = returning(3).interpreted_mismatch(&unread.print());
        assert!(
            matches!(seen.unwrap_err().answer("it"), NoBug::Unproved(it) if it.contains("mystery"))
        );
    }

    #[test]
    fn a_program_is_proved_only_without_its_unchecked_promises() {
        let callee = "define i32 @f() speculatable nounwind {\nret i32 7\n}";
        let module = program("%v = call i32 @f()\nret i32 %v", callee);
        assert!(Reference::proved(&module, &interpret(&module, MOST_STEPS)).is_none());
        let (text, reference) = plain(&module).unwrap();
        let text = String::from_utf8_lossy(&text);
        assert!(!text.contains("speculatable") && text.contains("nounwind"), "{text}");
        assert_eq!(reference.behaviour.ending, Ending::Exit(7));
    }

    #[test]
    fn an_undefined_program_is_never_made_plain_and_its_fault_is_named() {
        let module = program("%v = add nsw i32 2147483647, 1\nret i32 %v", "");
        assert!(plain(&module).is_none());
        let interpreter::Ending::Undefined(stop) = interpret(&module, MOST_STEPS).ending else {
            panic!("it is defined")
        };
        let NoBug::Undefined(answer) = undefined(&stop) else { panic!("no fault") };
        assert!(answer.cause.unwrap().instruction.unwrap().contains("add nsw"));
        assert!(answer.used.unwrap().instruction.unwrap().contains("ret"));
    }
}
