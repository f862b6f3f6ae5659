//! Locals, addresses, loads, stores and atomics. A run has one thread, so orderings do not matter.

use ir::{Function, Instruction, Opcode, PartKind, Role, Statement};

use super::Lowering;

use super::attributes::{Attributes, alignment, flags};
use super::names::{operator, simple};
use crate::code::{Action, Address, Input, OpKind, Transfer, Typed};
use crate::compute::{Flags, IntegerOp, Operation, Relation};
use crate::halt::{Step, ensure, invalid, unsupported};
use crate::lane::Cell;
use crate::memory::Declared;
use crate::shape::{Form, Scalar};

/// With typed pointers, a marker names its local through a cast or two.
const MOST_CASTS: usize = 8;

impl Lowering<'_, '_> {
    pub(super) fn note_locals(&mut self, function: &Function, instruction: &Instruction) {
        self.has_locals |= instruction.opcode == Opcode::Alloca;
        if instruction.calls_intrinsic(&["lifetime.start"]) {
            let pointer =
                instruction.operands_in(Role::Argument).next_back().and_then(|it| it.local());
            let source = |pointer: &ir::Symbol| {
                let cast = function
                    .definer(*pointer)
                    .filter(|it| matches!(it.opcode, Opcode::Cast | Opcode::GetElementPtr));
                cast?.operands.first()?.local()
            };
            self.dormant.extend(std::iter::successors(pointer, source).take(MOST_CASTS));
        }
    }

    pub(super) fn alloca(&mut self, instruction: &Instruction, to: &Typed) -> Step {
        let ty = &instruction.main_type().ok_or_else(invalid)?.1;
        let (shape, mut declared) = (self.shape(ty)?, Declared::of(self.state.module, ty));
        declared.is_array |= instruction.locals().next().is_some();
        let count = match instruction.operands.first() {
            Some(count) => self.operand(instruction, count)?,
            None => self.known(Scalar::BOOL, 1)?,
        };
        let alignment = alignment(instruction).unwrap_or(shape.alignment.preferred);
        let dormant = instruction.result.is_some_and(|it| self.dormant.contains(&it));
        to.word()?;
        self.emit(
            Action::Alloca { count: count.word()?, size: shape.size, alignment, dormant, declared },
            to,
        )?;
        match to.shape.lanes()?.0.width == self.state.pointer_width() {
            true => Ok(()),
            false => self.lanewise(Operation::AddressCast, Flags::default(), &[to], to),
        }
    }

    pub(super) fn access(&mut self, instruction: &Instruction, to: &Typed) -> Step {
        self.count_volatile(instruction, to)?;
        let is_atomic = instruction.parts_of(PartKind::Ordering).next().is_some();
        let may_race = self.state.shapes.layout.is_gpu && self.state.context.is_reference_alone();
        let address = instruction.operands.get(usize::from(instruction.opcode == Opcode::Store));
        let address =
            address.filter(|_| is_atomic && may_race).map(|it| self.operand(instruction, it));
        let address = address.transpose()?;
        address.iter().try_for_each(|it| self.emit(Action::Atomically(true), it))?;
        match instruction.opcode {
            Opcode::Load => self.load(instruction, to),
            Opcode::Store => self.store(instruction),
            Opcode::AtomicRmw => self.read_modify_write(instruction, to),
            _ => self.compare_exchange(instruction, to),
        }?;
        address.iter().try_for_each(|it| self.emit(Action::Atomically(false), it))
    }

    pub(super) fn address(&mut self, instruction: &Instruction, to: &Typed) -> Step {
        let ([base], lanes) = (self.operands(instruction)?, to.shape.lanes()?.1);
        let mut shape = self.shape(&instruction.main_type().ok_or_else(invalid)?.1)?;
        let mut indices: Vec<(Input, u64)> = Vec::new();
        for (position, index) in instruction.operands_in(Role::Index).enumerate() {
            let mut index = self.operand(instruction, index)?;
            let (inner, scale) = match &shape.form {
                _ if position == 0 => (shape.clone(), shape.size),
                Form::Array(element, _) => (element.clone(), element.size),
                Form::Vector(scalar, _) => {
                    (self.state.shapes.single(*scalar), u64::from(scalar.width / 8))
                }
                _ => {
                    let member = shape.member(self.immediate(&index)?).ok_or_else(invalid)?;
                    index = self.known(Scalar::integer(8), 1)?;
                    (member.shape, member.offset)
                }
            };
            let input = index.input(lanes)?;
            ensure(input.scalar.width <= 64, || unsupported("an index of more than 64 bits"))?;
            let is_zero = index.slot.is_constant()
                && self
                    .state
                    .registers
                    .cells(index.slot, index.shape.cells)
                    .all(|it| it == Cell::ZERO);
            indices.extend((!is_zero).then_some((input, scale)));
            shape = inner;
        }
        let (base, flags) = (base.input(lanes)?, flags(instruction));
        (0..lanes).try_for_each(|lane| {
            let indices: Vec<_> =
                indices.iter().map(|(index, scale)| (index.lane(lane), *scale)).collect();
            self.state.context.reserve(size_of_val(indices.as_slice()) as u64)?;
            let work = indices.len() as u64;
            let address =
                Address { base: base.lane(lane).slot, indices, flags, width: base.scalar.width };
            self.push(OpKind::Do(Action::Address(Box::new(address))), to.slot.plus(lane), work)
        })
    }

    /// The address so many bytes after `pointer`.
    pub(super) fn offset(&mut self, pointer: &Typed, index: &Typed, scale: u64) -> Step<Typed> {
        let (to, base) = (self.temporary(pointer.shape.clone())?, pointer.word()?);
        let address = Address {
            base,
            indices: vec![(index.word().and(index.input(1))?, scale)],
            flags: Flags::default(),
            width: pointer.shape.lanes()?.0.width,
        };
        self.emit(Action::Address(Box::new(address)), &to).map(|()| to)
    }

    fn transfer(&mut self, access: &Statement, pointer: &Typed, value: &Typed) -> Step<Transfer> {
        let alignment = alignment(access).unwrap_or(value.shape.alignment.required);
        Ok(Transfer {
            tag: self.state.tags.of(access),
            ..Transfer::plain(pointer, value, alignment)?
        })
    }

    fn load(&mut self, instruction: &Instruction, to: &Typed) -> Step {
        let [pointer] = self.operands(instruction)?;
        let transfer = self.transfer(instruction, &pointer, to)?;
        self.emit(Action::Load(transfer), to)?;
        self.invariants(instruction, &pointer, to)?;
        self.keep_promises(
            &Attributes::of_metadata(self.state.module, instruction),
            to,
            "a `!noundef` load",
        )
    }

    fn store(&mut self, instruction: &Instruction) -> Step {
        let [value, pointer] = self.operands(instruction)?;
        let transfer = self.transfer(instruction, &pointer, &value)?;
        self.emit(Action::Store(transfer), &value)?;
        self.invariants(instruction, &pointer, &value)
    }

    fn read_modify_write(&mut self, instruction: &Instruction, to: &Typed) -> Step {
        let [pointer, operand] = self.operands(instruction)?;
        let name =
            instruction.parts_of(PartKind::Operation).next().map(|it| instruction.at(it.span));
        let transfer = self.transfer(instruction, &pointer, to)?;
        self.emit(Action::Load(transfer.clone()), to)?;
        let (new, plain) = (self.temporary(to.shape.clone())?, Flags::default());
        let operation = match name.unwrap_or_default() {
            b"xchg" => {
                self.copy(&operand, &new)?;
                return self.emit(Action::Store(transfer), &new);
            }
            b"nand" => operator(b"and"),
            b"max" => simple("smax"),
            b"min" => simple("smin"),
            b"fmax" => simple("maxnum"),
            b"fmin" => simple("minnum"),
            name => operator(name).or_else(|| simple(str::from_utf8(name).ok()?)),
        };
        self.lanewise(
            operation.ok_or_else(|| unsupported("this `atomicrmw`"))?,
            plain,
            &[to, &operand],
            &new,
        )?;
        if name == Some(b"nand") {
            let ones = self.known(new.shape.lanes()?.0, u128::MAX)?;
            self.lanewise(Operation::Integer(IntegerOp::Xor), plain, &[&new, &ones], &new)?;
        }
        self.emit(Action::Store(transfer), &new)
    }

    fn compare_exchange(&mut self, instruction: &Instruction, to: &Typed) -> Step {
        let [pointer, expected, new] = self.operands(instruction)?;
        let (old, is_equal) = (to.member(0)?, to.member(1)?);
        let (transfer, stored) =
            (self.transfer(instruction, &pointer, &old)?, self.temporary(old.shape.clone())?);
        self.emit(Action::Load(transfer.clone()), &old)?;
        let equal = Operation::Compare { relation: Relation::EQUAL, signed: false };
        self.lanewise(equal, Flags::default(), &[&old, &expected], &is_equal)?;
        self.select(&is_equal, &new, &old, &stored)?;
        self.emit(Action::Store(transfer), &stored)
    }

    /// `llvm.masked.load`, `store`, `gather` and `scatter`. `pointers` is one, or one for each lane.
    pub(super) fn masked(
        &mut self,
        is_load: bool,
        pointers: &Typed,
        alignment: u64,
        mask: &Typed,
        value: &Typed,
    ) -> Step {
        let (scalar, lanes) = value.shape.lanes()?;
        ensure(scalar.width.is_multiple_of(8), || {
            unsupported("a masked access to lanes that are not whole bytes")
        })?;
        let (mask, one) = (mask.input(lanes)?, self.known(Scalar::integer(8), 1)?);
        for lane in 0..lanes {
            let offset = u64::from(lane * scalar.width / 8);
            let (pointer, alignment) = match pointers.shape.form {
                Form::Vector(..) => (self.lane_of(pointers, lane)?, alignment),
                _ => (
                    self.offset(pointers, &one, offset)?,
                    1 << (alignment | offset).trailing_zeros(),
                ),
            };
            let value = self.lane_of(value, lane)?;
            let transfer = Transfer::plain(&pointer, &value, alignment)?;
            let action = if is_load { Action::Load(transfer) } else { Action::Store(transfer) };
            self.emit(Action::When(mask.lane(lane).slot, Box::new(action)), &value)?;
        }
        Ok(())
    }
}

impl Transfer {
    pub(super) fn plain(pointer: &Typed, value: &Typed, alignment: u64) -> Step<Transfer> {
        ensure(alignment.is_power_of_two(), invalid)?;
        Ok(Transfer { pointer: pointer.word()?, shape: value.shape.clone(), alignment, tag: 0 })
    }
}
