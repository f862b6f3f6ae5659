//! Removes edges from the control-flow graph. Blocks that are cut off go with them.

use ir::{BodyEdit, Edit, Function, Instruction, Module, Opcode, Place, Role, Span, cat};

use super::{IrReducer, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "branches",
    about: "Makes a conditional branch go one way, both ways in turn, or return",
    stage: Stage::Code,
    tactics: &[
        Tactic::Together(|module| jumps(module, |branch| branch.successors().next())),
        Tactic::Together(|module| jumps(module, |branch| branch.successors().last())),
        Tactic::Together(returns),
        Tactic::Seldom(both_in_turn),
    ],
};

pub(super) const INVOKES: IrReducer = Reducer {
    name: "invokes",
    about: "Turns invokes into calls, and makes funclets unwind to the caller",
    stage: Stage::Code,
    tactics: &[Tactic::Together(calls), Tactic::Together(unwinding_to_caller)],
};

pub(super) const SWITCH_CASES: IrReducer = Reducer {
    name: "switch-cases",
    about: "Removes switch cases, indirectbr targets and catchswitch handlers",
    stage: Stage::Code,
    tactics: &[Tactic::Together(cases), Tactic::Apart(cases_as_default)],
};

fn terminator(function: &Function, block: usize) -> Option<&Instruction> {
    function.blocks[block].terminator()
}

fn jumps(module: &Module, choose: fn(&Instruction) -> Option<ir::Symbol>) -> Vec<Edit> {
    walk::blocks(module, |function, block| {
        let branch = terminator(function, block)?;
        let chooses = match branch.opcode {
            Opcode::Br => branch.operands.len() > 1,
            other => matches!(
                other,
                Opcode::Switch | Opcode::IndirectBr | Opcode::CallBr | Opcode::Opaque
            ),
        };
        let target = choose(branch).filter(|_| chooses)?;
        Some(BodyEdit::Jump { block: function.blocks[block].name, target })
    })
}

fn returns(module: &Module) -> Vec<Edit> {
    walk::blocks(module, |function, block| {
        let old = terminator(function, block)?.opcode;
        (!matches!(old, Opcode::Ret | Opcode::Unreachable | Opcode::CatchSwitch))
            .then_some(BodyEdit::End { block: function.blocks[block].name, last: None })
    })
}

/// Where the bug needs both sides of a branch, one may as well follow the other.
fn both_in_turn(module: &Module) -> Vec<Edit> {
    let mut edits = Vec::new();
    for function in module.definitions() {
        let analysis = function.analysis();
        let is_plain = |block: usize| function.blocks[block].phis().next().is_none();
        let is_side = |block: usize| analysis.predecessors(block).len() == 1 && is_plain(block);
        for (index, block) in function.blocks.iter().enumerate() {
            let &[left, right] = analysis.successors(index) else { continue };
            if block.terminator().is_none_or(|it| it.opcode != Opcode::Br)
                || !is_side(left)
                || !is_side(right)
            {
                continue;
            }
            let in_turn = |(first, second): (usize, usize)| {
                let exit = terminator(function, first)?;
                let mut labels = block.terminator()?.operands_in(Role::Successor);
                let label = block.terminator()?.at(labels.nth(usize::from(second == right))?.span);
                let is_free = || {
                    !function.blocks[first].instructions.iter().any(|it| it.must_precede_return())
                };
                let (span, text) = match exit.opcode {
                    Opcode::Br | Opcode::Invoke
                        if is_plain(*analysis.successors(first).first()?) =>
                    {
                        (exit.operands_in(Role::Successor).next()?.span, cat!(label))
                    }
                    Opcode::Ret if is_free() => (exit.span, cat!("br label ", label)),
                    _ => return None,
                };
                let place = Place::Instruction(function.symbol, exit.id);
                let jump =
                    BodyEdit::Jump { block: block.name, target: function.blocks[first].name };
                Some(Edit::All(vec![
                    Edit::Splice { place, span, text },
                    Edit::Body(function.symbol, jump),
                ]))
            };
            edits.extend([(left, right), (right, left)].into_iter().filter_map(in_turn));
        }
    }
    edits
}

fn calls(module: &Module) -> Vec<Edit> {
    walk::blocks(module, |function, block| {
        let invoke = terminator(function, block).filter(|it| it.opcode == Opcode::Invoke)?;
        Some(BodyEdit::Jump {
            block: function.blocks[block].name,
            target: invoke.successors().next()?,
        })
    })
}

fn unwinding_to_caller(module: &Module) -> Vec<Edit> {
    let edit = |(_, place, exit): (&Function, _, &Instruction)| {
        let target = exit
            .operands
            .last()
            .filter(|it| it.role == Role::Successor && !exit.list.contains(it.span))?;
        matches!(exit.opcode, Opcode::CleanupRet | Opcode::CatchSwitch).then(|| Edit::Splice {
            place,
            span: target.whole,
            text: cat!("to caller"),
        })
    };
    walk::placed(module).filter_map(edit).collect()
}

fn cases(module: &Module) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (_, place, branch) in walk::placed(module) {
        match branch.opcode {
            Opcode::Switch => {
                // Each case takes the space before it, back to the bracket or the case before.
                let cases = branch.operands.as_chunks::<2>().0.iter().skip(1);
                edits.extend(cases.map(|[value, target]| {
                    let start =
                        branch.at(Span::new(0, value.whole.start)).trim_ascii_end().len() as u32;
                    let in_comment = branch
                        .at(Span::new(0, start))
                        .rsplit(|it| *it == b'\n')
                        .next()
                        .is_some_and(|line| line.contains(&b';'));
                    Edit::erase(
                        place,
                        Span::new(
                            if in_comment { value.whole.start } else { start },
                            target.span.end,
                        ),
                    )
                }));
            }
            Opcode::IndirectBr | Opcode::CatchSwitch => {
                let listed = branch.operands.iter().filter(|it| branch.list.contains(it.span));
                // A catchswitch needs a handler.
                let spared = usize::from(branch.opcode == Opcode::CatchSwitch);
                edits.extend(listed.skip(spared).map(|target| Edit::erase(place, target.whole)));
            }
            _ => {}
        }
    }
    edits
}

/// Lets a small switch go to the target of a case that is neither its first nor its last.
fn cases_as_default(module: &Module) -> Vec<Edit> {
    let mut edits = Vec::new();
    for function in module.definitions() {
        for block in &function.blocks {
            let targets: Vec<_> = block.successors().collect();
            if let [_, middle @ .., _] = &targets[..]
                && block
                    .terminator()
                    .is_some_and(|it| matches!(it.opcode, Opcode::Switch | Opcode::IndirectBr))
                && middle.len() <= 4
            {
                let jump =
                    |target: &ir::Symbol| BodyEdit::Jump { block: block.name, target: *target };
                edits.extend(middle.iter().map(|target| Edit::Body(function.symbol, jump(target))));
            }
        }
    }
    edits
}
