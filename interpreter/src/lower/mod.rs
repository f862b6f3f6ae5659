//! Turns a function into [`Code`]. What cannot be lowered halts the run only if it is reached.

mod alone;
mod arithmetic;
mod attributes;
mod call;
mod constant;
mod function;
mod global;
mod gpu;
mod intrinsic;
mod locals;
mod maths;
mod memory;
mod names;
pub(crate) mod ostream;
mod reductions;
mod regions;
mod terminator;
mod track;
mod vector;

pub(crate) use alone::{Parameter, address_of, is_internal, is_shared, parameters};
pub(crate) use attributes::has_function_attribute;
pub(crate) use function::function;
pub(crate) use global::{constant_value, is_library_variable, plain_name};
pub(crate) use gpu::is_exact_on_gpu;
pub(crate) use maths::is_maths;
pub(crate) use names::is_intrinsic;

use std::rc::Rc;

use bstr::ByteSlice;
use ir::{Instruction, Opcode, Operand, Statement, Symbol, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::{Action, Input, Lanewise, Op, OpKind, Slot, Typed};
use crate::compute::{Flags, Formula, Operation};
use crate::ending::Limit;
use crate::halt::{NOWHERE, Site, Step, ensure, invalid, over, unsupported};
use crate::lane::Cell;
use crate::shape::{Form, Scalar, Shape};
use crate::state::State;

const LARGEST_VALUE: u32 = 1 << 16;
/// An operation, with what it points to.
const OP_BYTES: u64 = 192;
/// Arithmetic on more than 64 bits takes about this many times as long.
const WIDE_WORK: u64 = 32;

struct Lowering<'s, 'a> {
    state: &'s mut State<'a>,
    values: FxHashMap<Symbol, Typed>,
    /// The locals that start outside their lifetime.
    dormant: FxHashSet<Symbol>,
    /// The registers of those that need no memory.
    promoted: FxHashMap<Symbol, Typed>,
    has_locals: bool,
    /// Whether the function may flush denormals, and whether this instruction may be reordered.
    flushes: bool,
    is_reordered: bool,
    /// Whether this instruction has `!fpmath`.
    is_inexact: bool,
    ops: Vec<Op>,
    cells: u32,
    site: Site,
    /// The cells that the block's operations touch so far.
    work: u64,
    /// How many constants are being evaluated. Within one, operations run at once.
    nesting: u32,
    /// Variables that have an address but no contents yet.
    pending: Vec<Symbol>,
}

impl<'s, 'a> Lowering<'s, 'a> {
    fn new(state: &'s mut State<'a>) -> Self {
        Lowering {
            state,
            values: FxHashMap::default(),
            dormant: FxHashSet::default(),
            promoted: FxHashMap::default(),
            has_locals: false,
            flushes: false,
            is_reordered: false,
            is_inexact: false,
            ops: Vec::new(),
            cells: 0,
            site: NOWHERE,
            work: 0,
            nesting: 0,
            pending: Vec::new(),
        }
    }

    /// Lowers an instruction that is not a phi and does not leave its block.
    fn instruction(&mut self, instruction: &Instruction, to: &Typed) -> Step {
        match instruction.opcode {
            _ if let Some(lowered) = self.promoted(instruction, to) => lowered,
            Opcode::Unary | Opcode::Binary | Opcode::Compare | Opcode::Cast => {
                self.arithmetic(instruction, to)
            }
            Opcode::Select => {
                let [condition, yes, no] = self.operands(instruction)?;
                self.select(&condition, &yes, &no, to)?;
                self.check_float_flags(instruction, to)
            }
            Opcode::ExtractElement | Opcode::InsertElement => self.lane(instruction, to),
            Opcode::ShuffleVector => self.shuffle(instruction, to),
            Opcode::ExtractValue | Opcode::InsertValue => self.member(instruction, to),
            Opcode::GetElementPtr => self.address(instruction, to),
            _ if self.nesting > 0 => Err(invalid()),
            Opcode::Alloca => self.alloca(instruction, to),
            Opcode::Load | Opcode::Store | Opcode::AtomicRmw | Opcode::CmpXchg => {
                self.access(instruction, to)
            }
            Opcode::Fence => Ok(()),
            Opcode::Call => self.call(instruction, to, None),
            Opcode::VaArg if let Form::Scalar(scalar) = to.shape.form => {
                let [list] = self.operands(instruction)?;
                self.push(OpKind::NextArgument(list.word()?, scalar), to.slot, 1)
            }
            Opcode::LandingPad => self.landing_pad(instruction, to),
            _ => Err(unsupported(format!("this `{}`", instruction.keyword().as_bstr()))),
        }
    }

    fn shape(&mut self, ty: &Type) -> Step<Rc<Shape>> {
        self.state.shapes.of(ty)
    }

    /// Registers for a new value.
    fn temporary(&mut self, shape: Rc<Shape>) -> Step<Typed> {
        ensure(shape.cells <= LARGEST_VALUE, || {
            unsupported(format!("a value of more than {LARGEST_VALUE} lanes"))
        })?;
        let constants = &mut self.state.registers.constants;
        let first = if self.nesting > 0 { constants.len() as u32 } else { self.cells };
        ensure(first + shape.cells < Slot::CONSTANT, || over(Limit::Memory))?;
        if self.nesting == 0 {
            self.cells += shape.cells;
            return Ok(Typed { slot: Slot(first), shape });
        }
        self.state.context.reserve(u64::from(shape.cells) * size_of::<Cell>() as u64)?;
        constants.resize((first + shape.cells) as usize, Cell::ZERO);
        Ok(Typed { slot: Slot(Slot::CONSTANT + first), shape })
    }

    fn temporary_of(&mut self, ty: &Type) -> Step<Typed> {
        let shape = self.shape(ty)?;
        self.temporary(shape)
    }

    fn push(&mut self, kind: OpKind, to: Slot, work: u64) -> Step {
        let op = Op { kind, to, site: self.site };
        if self.nesting > 0 {
            self.state.context.spend(work / 4)?;
            return self.state.run(&op);
        }
        self.state.context.reserve(OP_BYTES)?;
        self.work += work.max(1);
        self.ops.push(op);
        Ok(())
    }

    fn emit(&mut self, action: Action, to: &Typed) -> Step {
        self.push(OpKind::Do(action), to.slot, to.shape.cells.into())
    }

    /// Copies a value to a place of the same type.
    fn copy(&mut self, from: &Typed, to: &Typed) -> Step {
        ensure(from.shape.key == to.shape.key && from.shape.cells == to.shape.cells, invalid)?;
        self.emit(Action::Move(from.slot, to.shape.cells), to)
    }

    fn duplicate(&mut self, value: &Typed) -> Step<Typed> {
        let copy = self.temporary(value.shape.clone())?;
        self.copy(value, &copy).map(|()| copy)
    }

    fn lanewise(
        &mut self,
        operation: Operation,
        flags: Flags,
        operands: &[&Typed],
        to: &Typed,
    ) -> Step {
        let (result, lanes) = to.shape.lanes()?;
        let mut inputs = [Input::ABSENT; 3];
        for (input, operand) in inputs.iter_mut().zip(operands) {
            *input = operand.input(lanes)?;
        }
        self.probe_operands(operation, inputs, lanes)?;
        self.probe_flags(operation, flags, inputs)?;
        let flushes = self.flushes
            || lanes > 1 && self.state.is_native && self.state.shapes.layout.vectors_flush;
        let approximate = flags.approximate || self.is_inexact;
        let flags = Flags { flushes, reordered: self.is_reordered, approximate, ..flags };
        let formula = Formula { operation, flags, operands: inputs.map(|it| it.scalar), result };
        let is_wide = formula.operands.iter().chain([&result]).any(|it| it.width > 64);
        let work = u64::from(lanes) * if is_wide { WIDE_WORK } else { 1 };
        let action = Action::Lanewise(Box::new(Lanewise { formula, inputs, lanes, is_wide }));
        self.push(OpKind::Do(action), to.slot, work)
    }

    /// Like `lanewise`, into a new value with as many lanes as the first operand.
    fn computed(
        &mut self,
        operation: Operation,
        flags: Flags,
        operands: &[&Typed],
        scalar: Scalar,
    ) -> Step<Typed> {
        let shape = self.state.shapes.with_scalar(&operands[0].shape, scalar);
        let to = self.temporary(shape)?;
        self.lanewise(operation, flags, operands, &to).map(|()| to)
    }

    fn operand(&mut self, statement: &Statement, operand: &Operand) -> Step<Typed> {
        let shape = self.shape(&operand.ty)?;
        let Value::Local(symbol) = operand.value else {
            return self.constant(&statement.text, operand.value, operand.span, shape);
        };
        let value =
            self.values.get(&symbol).filter(|it| it.shape.key == shape.key && self.nesting == 0);
        value.cloned().ok_or_else(invalid)
    }

    /// The first operands of an instruction.
    fn operands<const N: usize>(&mut self, statement: &Statement) -> Step<[Typed; N]> {
        let operands = statement.operands.iter().take(N).map(|it| self.operand(statement, it));
        operands.collect::<Step<Vec<_>>>()?.try_into().map_err(|_| invalid())
    }
}

impl Typed {
    /// The value as an operand of an operation on so many lanes.
    fn input(&self, lanes: u32) -> Step<Input> {
        match self.shape.form {
            Form::Scalar(scalar) => Ok(Input { slot: self.slot, stride: 0, scalar }),
            Form::Vector(scalar, own) if own == lanes => {
                Ok(Input { slot: self.slot, stride: scalar.cells(), scalar })
            }
            _ => Err(invalid()),
        }
    }

    /// The register of a pointer, or of an integer of at most 64 bits.
    fn word(&self) -> Step<Slot> {
        ensure(self.shape.cells == 1, || unsupported("an address, index or length of this type"))?;
        Ok(self.slot)
    }

    fn member(&self, index: u64) -> Step<Typed> {
        let member = self.shape.member(index).ok_or_else(invalid)?;
        Ok(Typed { slot: self.slot.plus(member.first_cell), shape: member.shape })
    }
}
