//! Removes machine instructions. Removing a bundle's first instruction sets the others free.

use ir::Bytes;
use ir::mir::{Change, Edit, File, Function, Instruction, StandIn, Virtual};
use rustc_hash::FxHashMap;

use super::{MirReducer, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const REDUCER: MirReducer = Reducer {
    name: "instructions",
    about: "Removes instructions. Their results become undef, live in, IMPLICIT_DEF or another register",
    stage: Stage::Code,
    tactics: &[
        Tactic::Together(|file| removals(file, removal)),
        Tactic::Together(|file| removals(file, placeholder)),
        Tactic::Together(|file| forwarded(file, Source::Operand(0))),
        Tactic::Together(|file| forwarded(file, Source::Operand(1))),
        Tactic::Together(|file| forwarded(file, Source::Earlier)),
    ],
};

/// Where to look for a register of the same class and type.
#[derive(Clone, Copy)]
enum Source {
    Operand(usize),
    /// The latest one in the block.
    Earlier,
}

/// Branches go with their edges.
fn removals(file: &File, propose: fn(&Instruction) -> Option<Change>) -> Vec<Edit> {
    walk::functions(file, |function| {
        let indirect = function.indirect_branches();
        let others =
            function.instructions().filter(|it| !it.is_branch() && !indirect.contains(&it.id));
        others.filter_map(propose).collect()
    })
}

fn removal(instruction: &Instruction) -> Option<Change> {
    (!instruction.is_debug_info()).then_some(Change::Remove(instruction.id, StandIn::Nothing))
}

fn placeholder(instruction: &Instruction) -> Option<Change> {
    let has_result = instruction.defs().any(|it| !it.has("dead"));
    let is_plain = !instruction.is_barrier() && !instruction.is_placeholder();
    (has_result && is_plain && !instruction.is_call_frame())
        .then_some(Change::Remove(instruction.id, StandIn::Placeholder))
}

fn forwarded(file: &File, source: Source) -> Vec<Edit> {
    walk::functions(file, |function| forwards(function, source))
}

fn forwards(function: &Function, source: Source) -> Vec<Change> {
    let virtuals = function.virtuals();
    // With several definitions, a register may hold another value by the time it is used.
    let single = |name: &Bytes| virtuals.get(name).filter(|it| it.defs == 1);
    let kind = |register: &Virtual| (register.class.clone(), register.ty.clone());
    let mut changes = Vec::new();
    for block in &function.blocks {
        let mut latest = FxHashMap::default();
        for instruction in block.instructions().filter(|it| !it.is_branch() && !it.is_bundled) {
            let Some((def, result)) =
                instruction.defs().next().and_then(|it| Some((it, single(&it.value)?)))
            else {
                continue;
            };
            let earlier = latest.insert(kind(result), &def.value);
            let stand_in = match source {
                Source::Earlier => earlier,
                // An incoming value need not dominate a PHI with several.
                Source::Operand(_) if instruction.is_phi() && instruction.reads().count() > 1 => {
                    None
                }
                Source::Operand(nth) => {
                    let operands = instruction
                        .reads()
                        .filter(|it| it.subregister.is_empty())
                        .map(|it| &it.value);
                    operands
                        .filter(|it| single(it).is_some_and(|it| kind(it) == kind(result)))
                        .nth(nth)
                }
            };
            if let Some(stand_in) = stand_in.filter(|_| result.uses > 0) {
                changes.push(Change::Remove(instruction.id, StandIn::Register(stand_in.clone())));
            }
        }
    }
    changes
}
