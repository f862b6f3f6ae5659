//! Plans a function's regions: one for each set of alias scopes, and one for each parallel loop.

use std::rc::Rc;

use ir::{Function, Instruction, InstructionId, Module, Opcode, PartKind, Role, Statement, Symbol};
use rustc_hash::FxHashMap;

use crate::compute::Context;
use crate::halt::Step;
use crate::loops::{self, Loop};
use crate::memory::{self, Membership};
use crate::metadata;
use crate::table::Category;

const MEMBERSHIP_BYTES: u64 = size_of::<Membership>() as u64;

/// Blocks go by their index in the function.
#[derive(Default)]
pub(super) struct Plan {
    /// The scopes of one domain that some access is in. These are the first regions.
    scope_sets: Vec<Vec<Symbol>>,
    /// Each with its access groups.
    loops: Vec<(Loop, Vec<Symbol>)>,
    pub memberships: FxHashMap<InstructionId, Rc<[Membership]>>,
}

impl Plan {
    pub fn new(module: &Module, function: &Function, context: &mut Context) -> Step<Plan> {
        let mut plan = Plan::default();
        for instruction in function.instructions() {
            for set in scope_sets(module, instruction) {
                context.spend(plan.scope_sets.len() as u64 / 16)?;
                if !plan.scope_sets.contains(&set) {
                    plan.scope_sets.push(set);
                }
            }
        }
        for (index, block) in function.blocks.iter().enumerate() {
            let groups =
                block.terminator().map(|it| parallel_groups(module, it)).unwrap_or_default();
            if groups.is_empty() {
                continue;
            }
            context.spend(function.blocks.len() as u64)?;
            match Loop::of_latch(function, index) {
                Some(found) => plan.loops.push((found, groups)),
                None => {
                    context.leave_undecided(Category::LoopProperty, "llvm.loop.parallel_accesses")
                }
            }
        }
        if plan.count() > 0 {
            plan.enrol(module, function, context)?;
        }
        Ok(plan)
    }

    pub fn count(&self) -> usize {
        self.scope_sets.len() + self.loops.len()
    }

    fn enrol(&mut self, module: &Module, function: &Function, context: &mut Context) -> Step {
        let in_loop = loops::has_loop(function);
        let mut registers = FxHashMap::default();
        for (position, instruction) in function.positioned() {
            let (own, others) =
                (scope_sets(module, instruction), list(module, instruction, "!noalias"));
            let mut groups = list(module, instruction, "!llvm.access.group");
            // A single group is a node with no fields.
            groups.extend(
                instruction
                    .part("!llvm.access.group")
                    .and_then(|it| instruction.reference_in(it.span)),
            );
            if own.is_empty() && others.is_empty() && groups.is_empty() {
                continue;
            }
            context.spend(self.count() as u64 / 4)?;
            let scopes = self.scope_sets.iter().enumerate().filter_map(|(region, set)| {
                let is_inside = own.contains(set);
                let role = memory::Role::Scope { is_inside, in_loop };
                (is_inside || set.iter().all(|it| others.contains(it)))
                    .then_some(Membership { region, role })
            });
            let address = instruction.operands_in(Role::Address).next().and_then(|it| it.local());
            let is_register = address.is_some_and(|it| {
                *registers.entry(it).or_insert_with(|| is_promotable(function, it))
            });
            let parallel = self.numbered_loops().filter(|(_, (found, own))| {
                !is_register
                    && found.blocks.contains(&position.block)
                    && own.iter().any(|it| groups.contains(it))
            });
            let parallel =
                parallel.map(|(region, _)| Membership { region, role: memory::Role::Parallel });
            let all: Rc<[_]> = scopes.chain(parallel).collect();
            context.reserve(all.len() as u64 * MEMBERSHIP_BYTES)?;
            self.memberships.extend((!all.is_empty()).then_some((instruction.id, all)));
        }
        Ok(())
    }

    fn numbered_loops(&self) -> impl Iterator<Item = (usize, &(Loop, Vec<Symbol>))> {
        (self.scope_sets.len()..).zip(&self.loops)
    }

    pub fn loops_headed_by(&self, block: usize) -> impl Iterator<Item = usize> {
        self.numbered_loops().filter(move |(_, it)| it.0.header == block).map(|it| it.0)
    }

    /// The regions that start afresh at an instruction: by a declaration of their scopes, or by a
    /// branch into their loop.
    pub fn restarted_by(
        &self,
        module: &Module,
        function: &Function,
        block: usize,
        instruction: &Instruction,
    ) -> Vec<usize> {
        if instruction.calls_intrinsic(&["experimental.noalias.scope.decl"]) {
            let node =
                instruction.references_in(instruction.list).next().and_then(|it| module.item(it));
            let declared = node.map(|it| members(it.statement())).unwrap_or_default();
            let sets = self.scope_sets.iter().enumerate();
            return sets
                .filter(|(_, set)| set.iter().any(|it| declared.contains(it)))
                .map(|it| it.0)
                .collect();
        }
        let enters = |found: &Loop| {
            let header = function.blocks[found.header].name;
            !found.blocks.contains(&block) && instruction.successors().any(|it| it == header)
        };
        self.numbered_loops().filter(|(_, it)| enters(&it.0)).map(|it| it.0).collect()
    }
}

fn members(node: &Statement) -> Vec<Symbol> {
    node.references.iter().map(|(_, symbol)| *symbol).collect()
}

/// The nodes in the list that is attached under this name.
fn list(module: &Module, instruction: &Statement, name: &str) -> Vec<Symbol> {
    let node = instruction.part(name).and_then(|part| metadata::node(module, instruction, part));
    node.map(members).unwrap_or_default()
}

/// An access's scopes, by domain. It is apart from one that is `!noalias` to all of one set.
fn scope_sets(module: &Module, instruction: &Statement) -> Vec<Vec<Symbol>> {
    let domain = |scope: Symbol| {
        let node = module.item(scope)?.statement();
        node.reference_in(node.parts_of(PartKind::Field).nth(1)?.span)
    };
    let mut scopes = Vec::from_iter(
        list(module, instruction, "!alias.scope").into_iter().map(|it| (domain(it), it)),
    );
    scopes.sort();
    scopes.chunk_by(|a, b| a.0 == b.0).map(|set| set.iter().map(|it| it.1).collect()).collect()
}

fn parallel_groups(module: &Module, terminator: &Statement) -> Vec<Symbol> {
    let groups = |(node, field, name, _): (Symbol, &ir::Part, &str, _)| {
        let node = module.item(node).filter(|_| name == "llvm.loop.parallel_accesses")?.statement();
        Some(match node.at(field.span).starts_with(b"!{") {
            true => node.references_in(field.span).collect(),
            false => members(metadata::node(module, node, field)?),
        })
    };
    loops::properties(module, terminator).filter_map(groups).flatten().collect()
}

/// Whether a local is only loaded and stored, so that it is a register before any loop pass runs.
fn is_promotable(function: &Function, local: Symbol) -> bool {
    let is_marker = |user: &Instruction| user.calls_intrinsic(&["lifetime."]);
    let is_plain = |user: &Instruction| match user.opcode {
        Opcode::Load | Opcode::Store => {
            user.part("volatile").is_none()
                && user.locals().all(|(it, own)| own != local || it.role == Role::Address)
        }
        Opcode::Cast => user.result.is_some_and(|cast| function.users(cast).all(is_marker)),
        _ => is_marker(user),
    };
    function.definer(local).is_some_and(|it| it.opcode == Opcode::Alloca)
        && function.users(local).all(is_plain)
}
