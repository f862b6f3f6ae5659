//! What a reduction must not add: undefined behaviour that can be seen without running the code,
//! and code that no front end or optimiser would leave, on which any two LLVMs may differ.

use std::collections::{BTreeMap, BTreeSet};

use ir::{Function, Instruction, Module, Opcode, Operand, Role, Space, Symbol, Type, Value};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hazard {
    InvalidAddress,
    /// On some path, which a test may guard.
    MaybeInvalidAddress,
    /// As an operand of this instruction.
    Undefined(Vec<u8>),
    Null(Vec<u8>),
    BadDivisorOrShift,
    UnwrittenVariable,
    /// Other than after a call, which need not return.
    Unreachable,
    EndlessLoop,
    /// A counter that meets its bound only by wrapping, long after any array has ended.
    WrappingCounter,
    ConstantCondition,
    ConstantOperands,
}

/// The hazards that each function had at the start.
pub struct Allowed {
    own: BTreeMap<Symbol, BTreeSet<Hazard>>,
    /// Those of the function that got worse and of its callees, whose code may move and be renamed.
    anywhere: BTreeSet<Hazard>,
}

impl Allowed {
    pub fn of(module: &Module, function: Symbol) -> Self {
        let own: BTreeMap<_, _> = module.definitions().map(|it| (it.symbol, hazards(it))).collect();
        let (mut reached, mut pending) = (BTreeSet::new(), vec![function]);
        while let Some(symbol) = pending.pop() {
            if let Some(item) = module.item(symbol).filter(|_| reached.insert(symbol)) {
                pending.extend(item.references.iter().filter(|it| it.space() == Space::Global));
            }
        }
        let anywhere = reached.iter().filter_map(|it| own.get(it)).flatten().cloned().collect();
        Self { own, anywhere }
    }

    pub fn covers(&self, module: &Module) -> bool {
        module.definitions().all(|function| {
            let own = self.own.get(&function.symbol);
            hazards(function)
                .difference(&self.anywhere)
                .all(|it| own.is_some_and(|own| own.contains(it)))
        })
    }
}

impl Hazard {
    /// Whether it is what the optimiser makes of undefined behaviour that it has found.
    pub fn is_optimisers_verdict(&self) -> bool {
        match self {
            Self::Undefined(user) => [&b"ret"[..], b"store", b"br", b"call"].contains(&&user[..]),
            other => [Self::InvalidAddress, Self::Unreachable, Self::EndlessLoop].contains(other),
        }
    }
}

pub fn hazards(function: &Function) -> BTreeSet<Hazard> {
    let mut found = BTreeSet::from_iter(has_endless_loop(function).then_some(Hazard::EndlessLoop));
    let mut previous = None;
    for it in function.instructions().filter(|it| !it.is_debug_info()) {
        let operands = it.operands.iter().enumerate();
        found.extend(
            operands.flat_map(|(at, operand)| of_operand(function, it, at, operand)).flatten(),
        );
        let is_constant =
            |it: &Operand| matches!(it.value, Value::Literal | Value::Null | Value::Aggregate);
        found.extend(match it.opcode {
            Opcode::Unreachable if previous != Some(Opcode::Call) => Some(Hazard::Unreachable),
            Opcode::Alloca if is_only_read(function, it) => Some(Hazard::UnwrittenVariable),
            Opcode::Compare if wraps(function, it) == Some(true) => Some(Hazard::WrappingCounter),
            Opcode::Binary | Opcode::Compare | Opcode::Cast
                if it.operands.iter().all(is_constant) =>
            {
                Some(Hazard::ConstantOperands)
            }
            _ => None,
        });
        previous = Some(it.opcode);
    }
    found
}

fn of_operand(
    function: &Function,
    user: &Instruction,
    at: usize,
    operand: &Operand,
) -> [Option<Hazard>; 2] {
    let is_address = match operand.role {
        Role::Address => user.opcode != Opcode::GetElementPtr,
        Role::Argument => operand.ty.is_pointer() && user.calls_intrinsic(&["mem", "masked."]),
        role => role == Role::Callee || user.opcode == Opcode::IndirectBr && at == 0,
    };
    // That is how LLVM itself starts a vector or a struct.
    let may_be_unset = matches!(
        (user.opcode, at),
        (Opcode::ShuffleVector, 1 | 2) | (Opcode::InsertElement | Opcode::InsertValue, 0)
    );
    let (keyword, text) = (user.keyword(), user.at(operand.span));
    let is_bad_amount = || match (keyword, &operand.ty) {
        (b"udiv" | b"sdiv" | b"urem" | b"srem", _) => text == b"0" || text == b"zeroinitializer",
        (b"shl" | b"lshr" | b"ashr", Type::Integer(bits)) => {
            let amount = str::from_utf8(text).ok().and_then(|it| it.parse::<u128>().ok());
            amount.is_none_or(|it| it >= *bits as u128)
        }
        _ => false,
    };
    let own = match operand.value {
        Value::Undefined if !may_be_unset => Some(Hazard::Undefined(keyword.into())),
        Value::Null if user.opcode != Opcode::Compare => Some(Hazard::Null(keyword.into())),
        Value::Literal if operand.role == Role::Condition => Some(Hazard::ConstantCondition),
        Value::Literal if at == 1 && is_bad_amount() => Some(Hazard::BadDivisorOrShift),
        _ => None,
    };
    [own, is_address.then(|| of_address(function, operand)).flatten()]
}

fn of_address(function: &Function, address: &Operand) -> Option<Hazard> {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![(address, true)]);
    while let Some((operand, is_certain)) = pending.pop() {
        match operand.value {
            Value::Null | Value::Undefined | Value::Literal if is_certain => {
                return Some(Hazard::InvalidAddress);
            }
            Value::Null | Value::Undefined | Value::Literal => {
                return Some(Hazard::MaybeInvalidAddress);
            }
            Value::Local(value) if seen.insert(value) => {
                let Some(definer) = function.definer(value) else { continue };
                let operands = definer.operands.iter();
                match definer.opcode {
                    Opcode::GetElementPtr | Opcode::Cast => {
                        pending.extend(operands.take(1).map(|it| (it, is_certain)))
                    }
                    Opcode::Phi | Opcode::Select => pending
                        .extend(operands.filter(|it| it.ty.is_pointer()).map(|it| (it, false))),
                    _ => {}
                }
            }
            _ => {}
        }
    }
    None
}

fn is_only_read(function: &Function, variable: &Instruction) -> bool {
    let (mut seen, mut pending, mut is_read) =
        (BTreeSet::new(), Vec::from_iter(variable.result), false);
    while let Some(pointer) = pending.pop() {
        for user in function.users(pointer).filter(|it| !it.calls_intrinsic(&["lifetime."])) {
            match user.opcode {
                Opcode::Load => is_read = true,
                Opcode::GetElementPtr | Opcode::Cast => {
                    pending.extend(user.result.filter(|it| seen.insert(*it)))
                }
                _ => return false,
            }
        }
    }
    is_read
}

/// `None` unless it tests a counter with a constant start and step for a constant.
fn wraps(function: &Function, test: &Instruction) -> Option<bool> {
    let number = |user: &Instruction, it: &Operand| {
        str::from_utf8(user.at(it.span)).ok()?.parse::<i64>().ok()
    };
    let definer = |it: &Operand| function.definer(it.local()?);
    test.part("eq").or(test.part("ne"))?;
    let tested = test.operands.iter().find_map(definer)?;
    let is_phi = |it: &&Instruction| it.opcode == Opcode::Phi;
    let phi = Some(tested)
        .filter(is_phi)
        .or_else(|| tested.operands.iter().filter_map(definer).find(is_phi))?;
    let next = phi.incoming().find_map(|it| definer(it.0)).filter(|it| it.keyword() == b"add")?;
    (next.operands.iter().any(|it| it.local() == phi.result)
        && [phi.id, next.id].contains(&tested.id))
    .then_some(())?;
    let start = phi.incoming().find_map(|it| number(phi, it.0))?;
    let constant = |user: &Instruction| user.operands.iter().find_map(|it| number(user, it));
    let (step, bound) = (constant(next)?, constant(test)?);
    let first = if is_phi(&tested) { start } else { start.checked_add(step)? };
    let distance = bound.checked_sub(first)?;
    Some(distance.signum() == -step.signum() || distance.checked_rem(step)? != 0)
}

/// Whether control can get to a block from which it cannot leave the function.
fn has_endless_loop(function: &Function) -> bool {
    let (analysis, blocks) = (function.analysis(), 0..function.blocks.len());
    let mut pending: Vec<_> =
        blocks.clone().filter(|it| analysis.successors(*it).is_empty()).collect();
    let mut leaves = vec![false; blocks.len()];
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut leaves[block], true) {
            pending.extend(analysis.predecessors(block));
        }
    }
    blocks.into_iter().any(|it| analysis.is_reachable(it) && !leaves[it])
}
