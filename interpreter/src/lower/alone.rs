//! What is lowered only when one function runs alone: probes for the search, variables that the
//! outside owns, and what made-up external functions must keep to.

use std::rc::Rc;

use bstr::ByteSlice;
use ir::{Function, Instruction, Item, Opcode, PartKind, Role, Statement, Symbol, Type};

use super::Lowering;
use super::attributes::{Attributes, alignment, attribute_type};
use super::global::plain_name;
use crate::code::{Action, Contract, Input, OpKind, Probe, Promises, Slot, Typed};
use crate::compute::{Flags, FloatOp, IntegerOp, Operation};
use crate::gpu;
use crate::halt::{Step, ensure, invalid, unsupported};
use crate::lane::Cell;
use crate::memory::{Kind, Permission};
use crate::shape::{Class, Shape};
use crate::state::State;

/// Only so many lanes of a vector are probed.
const PROBED_LANES: u32 = 4;
/// The size of a variable that is declared with none, such as `int a[]`.
const UNSIZED: u64 = 4096;

/// What a caller must know of a parameter.
pub(crate) struct Parameter {
    pub name: String,
    pub ty: Type,
    pub shape: Rc<Shape>,
    /// The size and alignment of what is passed by `byval` or `byref`.
    pub copied: Option<(u64, u64)>,
    pub is_noalias: bool,
    pub may_be_null: bool,
    pub may_be_poison: bool,
}

pub(crate) fn parameters(state: &mut State, function: &Function) -> Step<Vec<Parameter>> {
    let header = &*function.header;
    let parameter = |(symbol, operand): (Symbol, &ir::Operand)| {
        let attributes = Attributes::of_operand(header, operand);
        let mut copied = None;
        if attributes.has("byval") || attributes.has("byref") {
            let shape = state.shapes.of(attribute_type(header, operand).ok_or_else(invalid)?)?;
            copied = Some((shape.size, attributes.alignment().unwrap_or(shape.alignment.required)));
        }
        let is_valid =
            copied.is_some() || attributes.has("dereferenceable") || attributes.has("sret");
        Ok(Parameter {
            name: function.spelling(symbol).unwrap_or_default().to_str_lossy().into(),
            ty: operand.ty.clone(),
            shape: state.shapes.of(&operand.ty)?,
            copied,
            is_noalias: attributes.has("noalias"),
            may_be_null: !is_valid && !attributes.has("nonnull"),
            may_be_poison: !is_valid && !attributes.has("noundef"),
        })
    };
    function.typed_parameters().map(parameter).collect()
}

/// The address of a global, which the code that was lowered so far may not mention.
pub(crate) fn address_of(state: &mut State, symbol: Symbol) -> Step<Cell> {
    if let Some(address) = state.addresses.get(&(symbol, None)) {
        return Ok(*address);
    }
    state.for_all_runs(|state| {
        let mut lowering = Lowering::new(state);
        let address = lowering.global(symbol);
        lowering.initialise_pending().and(address)
    })
}

/// Whether only the module can name it, so that LLVM may change, rename or drop it.
pub(crate) fn is_internal(item: &Item) -> bool {
    let has = |linkage| item.statement().part(linkage).is_some();
    has("internal") || has("private") || item.symbol.number().is_some()
}

pub(crate) fn is_shared(state: &State, variable: &Statement) -> bool {
    let space = |part: &ir::Part| {
        crate::metadata::number(variable.at(part.span).trim_with(|it| !it.is_ascii_digit()))
    };
    let own = variable.parts_of(PartKind::AddressSpace).next().and_then(space);
    state.shapes.layout.is_gpu && own == Some(gpu::SHARED.into())
}

impl Lowering<'_, '_> {
    /// What the attributes of a declaration or of a call say.
    pub(super) fn contract(&mut self, statement: &Statement, role: Role) -> Rc<Contract> {
        let attributes = Attributes::of_function(self.state.module, statement);
        let operands = || statement.operands_in(role).filter(|it| it.ty != Type::Metadata);
        let each = Vec::from_iter(operands().map(|it| Attributes::of_operand(statement, it)));
        let permission = |it: &Attributes| {
            let Permission { read, write } = it.rights().permission;
            Permission { read: read && !it.has("initializes"), write: write && !it.has("byval") }
        };
        let scopes = ["!alias.scope", "!noalias", "!tbaa", "!llvm.access.group"];
        Rc::new(Contract {
            effects: attributes.effects(),
            arguments: each.iter().map(permission).collect(),
            types: operands().map(|it| it.ty.clone()).collect(),
            returned: each.iter().position(|it| it.has("returned")),
            size_factors: attributes.numbers("allocsize").map(|it| it as usize).collect(),
            never_returns: attributes.has("noreturn"),
            is_speculatable: attributes.has("speculatable"),
            returns_new_memory: Attributes::of_result(statement).has("noalias"),
            is_scoped: scopes.iter().any(|it| statement.part(it).is_some()),
        })
    }

    /// LLVM takes an `sret` pointer to be good for its type.
    pub(super) fn check_sret(
        &mut self,
        header: &Statement,
        operand: &ir::Operand,
        value: &Typed,
    ) -> Step {
        let attributes = Attributes::of_operand(header, operand);
        if !self.state.context.is_reference_alone() || !attributes.has("sret") {
            return Ok(());
        }
        let shape = self.shape(attribute_type(header, operand).ok_or_else(invalid)?)?;
        let alignment = attributes.alignment().or(Some(shape.alignment.required));
        self.check(
            Promises {
                dereferenceable: Some((shape.size, false)),
                alignment,
                ..Promises::default()
            },
            value,
        )
    }

    /// A variable that is defined elsewhere, or a group's shared memory. Each run fills it.
    pub(super) fn outside_variable(&mut self, item: &Item) -> Step<Cell> {
        let statement = item.statement();
        // LLVM drops the initialiser of what is `available_externally`, and it stays the same.
        let before = self.state.reference.and_then(|it| it.item(item.symbol));
        let was_defined = before.is_some_and(|it| !it.statement().operands.is_empty());
        if was_defined && statement.keyword() == b"constant" {
            let reason =
                unsupported(format!("@{}, which is defined elsewhere", plain_name(item.name())));
            return self.state.memory.allocate(
                Kind::Opaque(item.symbol, reason),
                1,
                16,
                &mut self.state.context,
            );
        }
        let shape = self.shape(&statement.main_type().ok_or_else(invalid)?.1).ok();
        let mut size = shape.as_ref().map(|it| it.size).filter(|it| *it > 0).unwrap_or(UNSIZED);
        let is_defined = !statement.operands.is_empty();
        let usual = shape
            .map(|it| if is_defined { it.variable_alignment() } else { it.alignment.required });
        let mut alignment = alignment(statement).or(usual).unwrap_or(1);
        let (is_shared, state) = (is_shared(self.state, statement), &mut *self.state);
        if is_shared && !is_defined {
            // All such arrays lie at one address.
            ensure(!std::mem::replace(&mut state.has_dynamic_shared, true), || {
                unsupported(format!(
                    "@{}, a second array of dynamic shared memory",
                    plain_name(item.name())
                ))
            })?;
        }
        if is_shared && state.context.any_choice {
            // The backend widens an atomic access to a word.
            (size, alignment) = (size.next_multiple_of(4), alignment.max(4));
        }
        let kind =
            Kind::Variable { symbol: item.symbol, constant: statement.keyword() == b"constant" };
        let address = state.memory.allocate(kind, size, alignment, &mut state.context)?;
        let slot = state.memory.slot(&address).ok_or_else(invalid)?;
        let object = &mut state.memory.objects[slot];
        if is_shared {
            // The backend moves locals here, and leaves the function's `memory` as it is.
            object.birth = if state.context.any_choice { u64::MAX } else { 0 };
            object.allows_misalignment = state.context.any_choice;
            state.shared.push(slot);
        } else {
            object.fill(0, size as usize, Cell::ZERO, &mut state.context)?;
        }
        state.memory.keep_variable(slot);
        Ok(address)
    }

    /// Probing is not the program's work.
    pub(super) fn probe(&mut self, probe: Probe) -> Step {
        if !self.state.context.is_alone || self.nesting > 0 {
            return Ok(());
        }
        let work = self.work;
        self.push(OpKind::Do(Action::Probe(Box::new(probe))), Slot::ZERO, 0)?;
        self.work = work;
        Ok(())
    }

    /// A flag that an optimiser has added is worth trying to break.
    pub(super) fn probe_flags(
        &mut self,
        operation: Operation,
        flags: Flags,
        [a, b, _]: [Input; 3],
    ) -> Step {
        match operation {
            Operation::Integer(op @ (IntegerOp::Add | IntegerOp::Sub))
                if self.state.reference.is_some()
                    && (flags.nsw || flags.nuw)
                    && a.scalar.width <= 64 =>
            {
                let (operands, subtracts) = ([a.slot, b.slot], op == IntegerOp::Sub);
                self.probe(Probe::Wrap { operands, scalar: a.scalar, subtracts, flags })
            }
            _ => Ok(()),
        }
    }

    /// LLVM may not drop a volatile access.
    pub(super) fn count_volatile(&mut self, instruction: &Instruction, to: &Typed) -> Step {
        if !self.state.context.is_alone || instruction.part("volatile").is_none() {
            return Ok(());
        }
        let stored = instruction.operands.first().filter(|_| instruction.opcode == Opcode::Store);
        let shape = stored.map_or(Ok(to.shape.clone()), |it| self.shape(&it.ty))?;
        // An aggregate may be split, and an atomic access widened.
        let is_counted = self.state.reference.is_some() || shape.lanes().is_ok();
        let size = if is_counted { shape.stored } else { 0 };
        self.emit(Action::CountVolatile(size), to)
    }

    pub(super) fn probe_operands(
        &mut self,
        operation: Operation,
        [a, b, _]: [Input; 3],
        lanes: u32,
    ) -> Step {
        use IntegerOp::{SMax, SMin, Sub, UMax, UMin};
        let orders = match operation {
            _ if a.scalar.width > 64 || a.scalar.width == 1 => return Ok(()),
            Operation::Compare { relation, .. } => !relation.is_equality(),
            Operation::Integer(UMin | UMax | SMin | SMax) => true,
            Operation::Float(FloatOp::Compare(_) | FloatOp::Extreme { .. }) => true,
            Operation::Integer(Sub) if a.scalar.class == Class::Integer => {
                let may_be_distance =
                    a.scalar.width == self.state.pointer_width() && !b.slot.is_constant();
                return if may_be_distance {
                    self.probe(Probe::Distance([a.slot, b.slot]))
                } else {
                    Ok(())
                };
            }
            _ => return Ok(()),
        };
        (0..lanes.min(PROBED_LANES)).try_for_each(|lane| {
            let operands = [a.lane(lane).slot, b.lane(lane).slot];
            self.probe(Probe::Compare { operands, scalar: a.scalar, orders })
        })
    }
}
