//! Finds the sums and products of floats that a hint to vectorise their loop lets LLVM reorder.

use ir::{Definition, Function, Instruction, InstructionId, Module, Opcode, Operand, Role};
use rustc_hash::FxHashSet;

use crate::compute::Context;
use crate::halt::Step;
use crate::loops::{self, Loop, is_float_arithmetic};

/// How many operations may lie between one value of an accumulator and the next.
const LONGEST_CHAIN: usize = 64;

/// The last operation of each: it feeds a phi of the header, or a place that it was loaded from.
pub(super) fn reordered(
    module: &Module,
    function: &Function,
    context: &mut Context,
) -> Step<FxHashSet<InstructionId>> {
    let mut found = FxHashSet::default();
    for (index, block) in function.blocks.iter().enumerate() {
        let mut properties =
            block.terminator().into_iter().flat_map(|it| loops::properties(module, it));
        let is_hinted = properties.any(|(_, _, name, text)| loops::allows_reordering(name, text));
        let Some(hinted) = is_hinted.then(|| Loop::of_latch(function, index)).flatten() else {
            continue;
        };
        for block in &hinted.blocks {
            let instructions = &function.blocks[*block].instructions;
            context.spend(instructions.len() as u64)?;
            found.extend(
                instructions.iter().filter_map(|it| accumulation(function, &hinted, *block, it)),
            );
        }
    }
    Ok(found)
}

fn accumulation(
    function: &Function,
    hinted: &Loop,
    block: usize,
    sink: &Instruction,
) -> Option<InstructionId> {
    let definer = |operand: &Operand| function.definer(operand.local()?);
    let arithmetic = |operand: &Operand| definer(operand).filter(|it| is_float_arithmetic(it));
    let last = match sink.opcode {
        Opcode::Phi if block == hinted.header => sink.incoming().find_map(|it| arithmetic(it.0))?,
        Opcode::Store => arithmetic(sink.operands.first()?)?,
        _ => return None,
    };
    let is_fixed =
        |pointer: &Operand| match pointer.local().and_then(|it| function.analysis().definition(it))
        {
            Some(Definition::Instruction(at)) => !hinted.blocks.contains(&at.block),
            _ => true,
        };
    let place = fixed_address(sink, is_fixed);
    let mut pending = vec![last];
    for _ in 0..LONGEST_CHAIN {
        for source in pending.pop()?.operands.iter().filter_map(definer) {
            let is_reload = source.opcode == Opcode::Load
                && place.is_some()
                && fixed_address(source, is_fixed) == place;
            if source.id == sink.id || is_reload {
                return Some(last.id);
            }
            pending.extend(is_float_arithmetic(source).then_some(source));
        }
    }
    None
}

/// The text of an access's pointer, if it is the same in each iteration.
fn fixed_address(access: &Instruction, is_fixed: impl Fn(&Operand) -> bool) -> Option<&[u8]> {
    Some(access.at(access.operands_in(Role::Address).next().filter(|it| is_fixed(it))?.span))
}
