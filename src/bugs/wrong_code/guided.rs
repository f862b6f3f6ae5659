//! Reducers that interpret the program first, and propose what its run suggests.

use interpreter::{Profile, Seen, Value};
use ir::{BodyEdit, Edit, Function, Instruction, Module, Replacement};
use reducers::{Reducer, Stage, Tactic};

use super::code::global;
use super::promises::promises;
use super::reference::{MOST_STEPS, within};

pub static REDUCERS: [Reducer<Module>; 3] = [
    Reducer {
        name: "never-ran",
        about: "With --wrong-code: removes the branches and functions that the run never takes",
        stage: Stage::Module,
        tactics: &[Tactic::Together(never_ran)],
    },
    Reducer {
        name: "promises",
        about: "With --wrong-code: removes the attributes and metadata that can make a run undefined",
        stage: Stage::Module,
        tactics: &[Tactic::Together(promises)],
    },
    Reducer {
        name: "seen-values",
        about: "With --wrong-code: replaces a value by one that it had, and a loop by its last round",
        stage: Stage::Code,
        tactics: &[
            Tactic::Together(|module| seen(module, |it| it.always_same.then_some(&it.first))),
            Tactic::Together(last_rounds),
            Tactic::Together(|module| seen(module, |it| (!it.always_same).then_some(&it.last))),
            Tactic::Seldom(|module| seen(module, |it| (!it.always_same).then_some(&it.first))),
        ],
    },
];

/// Those that need no program to run.
pub static PROMISES: &[Reducer<Module>] = std::slice::from_ref(&REDUCERS[1]);

fn profile(module: &Module) -> Profile {
    interpreter::run(module, &interpreter::Options { profile: true, ..within(MOST_STEPS) }).profile
}

fn never_ran(module: &Module) -> Vec<Edit> {
    let (profile, mut edits) = (profile(module), Vec::new());
    for function in module.definitions() {
        if profile.calls(function.symbol) == 0 {
            edits.push(Edit::Remove(function.symbol));
            continue;
        }
        let ran = |block: &ir::Symbol| profile.block(function.symbol, *block) > 0;
        for block in function.blocks.iter().filter(|block| ran(&block.name)) {
            let (taken, untaken): (Vec<_>, Vec<_>) = block.successors().partition(ran);
            if let ([target, others @ ..], [_, ..]) = (&taken[..], &untaken[..])
                && others.iter().all(|other| other == target)
            {
                let jump = BodyEdit::Jump { block: block.name, target: *target };
                edits.push(Edit::Body(function.symbol, jump));
            }
        }
    }
    edits
}

fn seen(module: &Module, choose: fn(&Seen) -> Option<&Value>) -> Vec<Edit> {
    let (profile, mut edits) = (profile(module), Vec::new());
    for function in module.definitions() {
        let is_main = function.symbol == global("main");
        for parameter in function.parameters.iter().filter(|_| !is_main) {
            let Some(constant) = constant(&profile, function, *parameter, choose) else { continue };
            let uses = function.users(*parameter).flat_map(|user| {
                let operands = user.operands.iter().enumerate();
                let uses = operands.filter(|(_, operand)| operand.local() == Some(*parameter));
                uses.map(|(at, _)| BodyEdit::SetOperand(user.id, at, constant.clone()))
            });
            let uses: Vec<_> = uses.map(|edit| Edit::Body(function.symbol, edit)).collect();
            edits.extend((!uses.is_empty()).then_some(Edit::All(uses)));
        }
        edits.extend(
            function.instructions().filter_map(|it| replaced(&profile, function, it, choose)),
        );
    }
    edits
}

/// A loop whose phis all have their last values goes round once.
fn last_rounds(module: &Module) -> Vec<Edit> {
    let (profile, mut edits) = (profile(module), Vec::new());
    for function in module.definitions() {
        for block in function.blocks.iter().filter(|block| block.phis().count() > 1) {
            let last = |phi| replaced(&profile, function, phi, |seen| Some(&seen.last));
            edits.extend(block.phis().map(last).collect::<Option<_>>().map(Edit::All));
        }
    }
    edits
}

fn replaced(
    profile: &Profile,
    function: &Function,
    instruction: &Instruction,
    choose: fn(&Seen) -> Option<&Value>,
) -> Option<Edit> {
    let value = instruction
        .result
        .filter(|it| function.is_used(*it) && function.is_removable(instruction))?;
    let constant = constant(profile, function, value, choose)?;
    Some(Edit::Body(function.symbol, BodyEdit::Remove(instruction.id, constant)))
}

fn constant(
    profile: &Profile,
    function: &Function,
    local: ir::Symbol,
    choose: fn(&Seen) -> Option<&Value>,
) -> Option<Replacement> {
    let value = choose(profile.value(function.symbol, local)?)?;
    value.constant().cloned().map(Replacement::Constant)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_never_ran_goes_and_the_program_does_the_same() {
        let module = Module::read(
            "define i32 @unused() {\n  ret i32 1\n}\n\
             define i32 @main() {\n  %c = icmp eq i32 1, 2\n  br i1 %c, label %a, label %b\n\
             a:\n  %v = call i32 @unused()\n  ret i32 %v\nb:\n  ret i32 5\n}\n",
        )
        .unwrap();
        let smaller = module.apply(&never_ran(&module), ir::Cleanup::Thorough);
        assert!(smaller.item(global("unused")).is_none());
        assert_eq!(
            interpreter::run(&smaller, &within(100)).ending,
            interpreter::Ending::Finished(5)
        );
    }
}
