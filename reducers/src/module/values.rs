//! Finds values that can stand in for another.

use ir::{Definition, Function, Instruction, Module, Opcode, Symbol, Type};

/// How far back to look, so that a long block costs no more than a short one.
pub(super) const REACH: usize = 32;

/// The first parameter of this type.
pub(super) fn parameter(function: &Function, ty: &Type) -> Option<Symbol> {
    parameters(function, ty).next()
}

fn parameters(function: &Function, ty: &Type) -> impl Iterator<Item = Symbol> {
    let is_special = |it: &_| function.header.is_marked(it, &["swifterror", "inalloca"]);
    let fitting =
        function.typed_parameters().filter(move |(_, it)| it.ty == *ty && !is_special(it));
    fitting.map(|(symbol, _)| symbol)
}

/// Before what an operand must be computed: for a phi's, that is the end of the block beside it.
/// `None` if the phi lists that block twice, as both values must then be the same.
pub(super) fn place_of_use<'a>(
    function: &'a Function,
    user: &'a Instruction,
    index: usize,
) -> Option<&'a Instruction> {
    if user.opcode != Opcode::Phi {
        return Some(user);
    }
    let from = user.operands.get(index + 1)?.local()?;
    let is_once = user.operands.iter().filter(|it| it.local() == Some(from)).count() == 1;
    function.blocks[function.analysis().block(from)?].terminator().filter(|_| is_once)
}

/// The values of this type that are computed on every path to `instruction`, nearest first, and
/// then the parameters.
pub(super) fn available(
    module: &Module,
    function: &Function,
    instruction: &Instruction,
    ty: &Type,
) -> impl Iterator<Item = Symbol> {
    let analysis = function.analysis();
    let before = analysis.position(instruction.id).into_iter().flat_map(move |at| {
        let own = function.blocks[at.block].instructions[..at.index].iter().rev();
        let above = std::iter::successors(analysis.immediate_dominator(at.block), |it| {
            analysis.immediate_dominator(*it)
        });
        own.chain(above.flat_map(|block| function.blocks[block].instructions.iter().rev()))
    });
    let fits = move |it: &&std::sync::Arc<Instruction>| {
        is_ordinary(it) && module.result_type(it).as_ref() == Some(ty)
    };
    before.take(REACH).filter(fits).filter_map(|it| it.result).chain(parameters(function, ty))
}

/// The nearest value of type `ty` that `value` is computed from.
pub(super) fn ancestor(function: &Function, value: Symbol, ty: &Type) -> Option<Symbol> {
    let mut pending = std::collections::VecDeque::from([value]);
    for _ in 0..REACH {
        // A phi's operands need not dominate its uses.
        let Some(definer) =
            function.definer(pending.pop_front()?).filter(|it| it.opcode != Opcode::Phi)
        else {
            continue;
        };
        for (operand, local) in definer.locals().filter(|(operand, _)| operand.ty.is_plain()) {
            if operand.ty == *ty
                && local != value
                && function.definer(local).is_none_or(|it| it.part("swifterror").is_none())
            {
                return Some(local);
            }
            pending.push_back(local);
        }
    }
    None
}

/// Whether `value` can be used throughout the block at `index`.
pub(super) fn precedes_block(function: &Function, value: Symbol, index: usize) -> bool {
    match function.analysis().definition(value) {
        Some(Definition::Instruction(at)) => {
            at.block != index
                && function.analysis().dominates(at.block, index)
                && is_ordinary(function.at(at))
        }
        _ => true,
    }
}

/// An `invoke`'s value exists on one edge only, and a `swifterror` slot has rules of its own.
fn is_ordinary(instruction: &Instruction) -> bool {
    !instruction.opcode.is_terminator() && instruction.part("swifterror").is_none()
}
