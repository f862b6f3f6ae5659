//! The intrinsics that every target has.

use ir::{Instruction, PartKind, Role};

use super::Lowering;
use super::attributes::{Attributes, flags};
use super::names::{base_name, operator, reduction, simple};
use crate::code::{Action, Promises, Transfer, Typed};
use crate::compute::{Flags, FloatOp, IntegerOp, Operation, Relation};
use crate::halt::{Step, invalid, unsupported};
use crate::lane::Flaw;
use crate::memory::Invariance;
use crate::shape::Scalar;
use crate::track::Track;
use crate::word::{Wide, Word};

impl Lowering<'_, '_> {
    pub(super) fn intrinsic(
        &mut self,
        name: &str,
        call: &Instruction,
        arguments: &[Typed],
        to: &Typed,
    ) -> Step {
        let name = base_name(name).ok_or_else(invalid)?;
        // Since LLVM 22 a masked access has its alignment on its pointer.
        let alignment = |this: &Self, given: &[Typed], pointer: usize| match given {
            [alignment] => Ok(this.immediate(alignment)?.max(1)),
            _ => {
                let pointer = call.operands_in(Role::Argument).nth(pointer).ok_or_else(invalid)?;
                Step::Ok(Attributes::of_operand(call, pointer).alignment().unwrap_or(1))
            }
        };
        match (name, arguments) {
            ("memcpy" | "memmove" | "memset", [destination, source, size, ..]) => {
                let arguments = [destination.word()?, source.word()?, size.word()?];
                let copy = Action::Copy { arguments, may_overlap: name == "memmove" };
                let (fields, source) =
                    (self.tagged_fields(call), (name != "memset").then_some(source.slot));
                let tag = |this: &mut Self, is_done| {
                    let (size, fields) = (size.slot, fields.clone());
                    match fields.is_empty() {
                        true => Ok(()),
                        false => this.track(
                            Track::TagFields { is_done, source, size, fields },
                            destination.slot,
                        ),
                    }
                };
                tag(self, false)?;
                self.emit(if name == "memset" { Action::Fill(arguments) } else { copy }, to)?;
                tag(self, true)
            }
            ("memset.pattern", [destination, pattern, count, _]) => {
                let transfer = Transfer::plain(&self.duplicate(destination)?, pattern, 1)?;
                let transfer = Transfer { tag: self.state.tags.of(call), ..transfer };
                self.emit(Action::Pattern(transfer, count.word()?), pattern)
            }
            ("invariant.start", [size, pointer]) => {
                let track = Track::StartInvariant(self.immediate(size)?, Invariance::Start);
                self.track(track, pointer.word()?)
            }
            ("invariant.end", [_, size, pointer]) => {
                self.track(Track::EndInvariant(self.immediate(size)?), pointer.word()?)
            }
            ("launder.invariant.group" | "strip.invariant.group", [pointer]) => {
                self.copy(pointer, to)?;
                self.track(
                    if name.starts_with("strip") { Track::Strip } else { Track::Launder },
                    to.word()?,
                )
            }
            ("lifetime.start" | "lifetime.end", [size @ .., pointer]) => {
                let size = size.first().map_or(Ok(u64::MAX), |size| self.immediate(size))?;
                self.emit(
                    Action::Lifetime {
                        pointer: pointer.word()?,
                        starts: name == "lifetime.start",
                        size,
                    },
                    to,
                )
            }
            ("assume", [condition]) => {
                condition.word()?;
                self.emit(Action::Require("an `llvm.assume` is false"), condition)?;
                self.assume_bundles(call)
            }
            ("masked.load" | "masked.gather", [pointers, given @ .., mask, others]) => {
                self.copy(others, to)?;
                self.masked(true, pointers, alignment(self, given, 0)?, mask, to)
            }
            ("masked.store" | "masked.scatter", [value, pointers, given @ .., mask]) => {
                self.masked(false, pointers, alignment(self, given, 1)?, mask, value)
            }
            _ => self.pure_intrinsic(name, flags(call), arguments, to),
        }
    }

    pub(super) fn pure_intrinsic(
        &mut self,
        name: &str,
        mut flags: Flags,
        arguments: &[Typed],
        to: &Typed,
    ) -> Step {
        let signed = name.starts_with('s');
        if name.ends_with(".sat") || name.ends_with(".overflow") {
            (flags.nsw, flags.nuw) = (signed, !signed);
        }
        let (integer, float, plain) = (Operation::Integer, Operation::Float, Flags::default());
        match (name, arguments) {
            _ if let Some(operation) = simple(name) => {
                self.lanewise(operation, flags, &Vec::from_iter(arguments), to)
            }
            _ if let Some(operation) = reduction(name) => {
                self.reduce(operation, flags, arguments, to)
            }
            ("abs", [value, is_poison]) => {
                flags.nsw = self.immediate(is_poison)? != 0;
                self.lanewise(integer(IntegerOp::Abs), flags, &[value], to)
            }
            ("ctlz" | "cttz", [value, is_poison]) => {
                flags.nonzero = self.immediate(is_poison)? != 0;
                let op = if name == "ctlz" { IntegerOp::Ctlz } else { IntegerOp::Cttz };
                self.lanewise(integer(op), flags, &[value], to)
            }
            (_, [a, b]) if name.ends_with(".overflow") => {
                let Some(Operation::Integer(op)) = operator(&name.as_bytes()[1..4]) else {
                    return Err(invalid());
                };
                self.lanewise(integer(op), plain, &[a, b], &to.member(0)?)?;
                self.lanewise(Operation::Overflows(op), flags, &[a, b], &to.member(1)?)
            }
            ("scmp" | "ucmp", [a, b]) => {
                let mut side = |relation| {
                    let holds = self.computed(
                        Operation::Compare { relation, signed },
                        plain,
                        &[a, b],
                        Scalar::BOOL,
                    )?;
                    self.computed(
                        Operation::Resize { signed: false },
                        plain,
                        &[&holds],
                        to.shape.lanes()?.0,
                    )
                };
                let (greater, less) = (side(Relation::GREATER)?, side(Relation::LESS)?);
                self.lanewise(integer(IntegerOp::Sub), plain, &[&greater, &less], to)
            }
            ("is.fpclass", [value, classes]) => self.lanewise(
                float(FloatOp::IsClass(self.immediate(classes)? as u16)),
                plain,
                &[value],
                to,
            ),
            ("frexp" | "modf" | "sincos", [value]) => {
                self.float_pair(name, flags, value, &to.member(0)?, &to.member(1)?)
            }
            ("lround" | "llround" | "lrint" | "llrint", [value]) => {
                let rounding = simple(name.trim_start_matches('l')).ok_or_else(invalid)?;
                let whole = self.computed(rounding, flags, &[value], value.shape.lanes()?.0)?;
                self.lanewise(float(FloatOp::ToLong), plain, &[&whole], to)
            }
            ("vector.reverse", [vector]) => {
                let last = u64::from(to.shape.lanes()?.1 - 1);
                self.permute(&[vector], to, |lane| Some(last - lane))
            }
            ("vector.extract", [vector, first]) => {
                let first = self.immediate(first)?;
                self.permute(&[vector], to, |lane| lane.checked_add(first))
            }
            ("vector.insert", [vector, part, first]) => {
                let (first, lanes) = (self.immediate(first)?, u64::from(part.shape.lanes()?.1));
                let source = |lane: u64| {
                    lane.checked_sub(first).filter(|it| *it < lanes).or(Some(lanes + lane))
                };
                self.permute(&[part, vector], to, source)
            }
            ("vector.interleave2", [even, odd]) => {
                let half = u64::from(even.shape.lanes()?.1);
                self.permute(&[even, odd], to, |lane| Some(lane / 2 + lane % 2 * half))
            }
            ("load.relative", [table, offset]) => {
                let (entry, distance) =
                    (self.offset(table, offset, 1)?, self.temporary_of(&ir::Type::Integer(32))?);
                self.emit(Action::Load(Transfer::plain(&entry, &distance, 4)?), &distance)?;
                // The result is in another object, and multiplying drops the table's provenance.
                let (address, one) =
                    (self.offset(table, &distance, 1)?, self.known(Scalar::BOOL, 1)?);
                self.lanewise(integer(IntegerOp::Mul), plain, &[&address, &one], to)
            }
            ("is.constant", [_]) => self.lanewise(Operation::IsConstant, plain, &[], to),
            ("objectsize", [_, is_minimum, ..]) => {
                let scalar = to.shape.lanes()?.0;
                let (mask, is_minimum) =
                    (Wide::mask(scalar.width), self.immediate(is_minimum)? != 0);
                let size = self.state.context.arbitrary(
                    if is_minimum { Wide::ZERO } else { mask },
                    mask,
                    Flaw::Unspecified,
                );
                let size = self.constant_lane(scalar, size)?;
                self.copy(&size, to)
            }
            _ if to.shape.cells == 0 => Ok(()),
            // The rest are hints that return their first argument.
            (_, [value, ..]) => self.copy(value, to),
            _ => Err(invalid()),
        }
    }

    fn assume_bundles(&mut self, call: &Instruction) -> Step {
        for bundle in call.parts_of(PartKind::Bundle) {
            let operands =
                call.operands_in(Role::Bundle).filter(|it| bundle.span.contains(it.span));
            let operands = operands.map(|it| self.operand(call, it)).collect::<Step<Vec<_>>>()?;
            let mut promises = Promises::default();
            match (call.head(bundle), &operands[..]) {
                (b"\"ignore\"" | b"\"cold\"", _) => continue,
                (b"\"separate_storage\"", [a, b]) => {
                    self.track(Track::SeparateFrom(b.word()?), a.word()?)?;
                    continue;
                }
                (b"\"noundef\"", [_]) => {}
                (b"\"nonnull\"", [_]) => promises.nonnull = true,
                (b"\"align\"", [_, size]) => {
                    promises.alignment =
                        Some(self.immediate(size)?).filter(|it| it.is_power_of_two())
                }
                (b"\"dereferenceable\"", [_, size]) => {
                    promises.dereferenceable = Some((self.immediate(size)?, false))
                }
                _ => return Err(unsupported("this bundle of `llvm.assume`")),
            }
            let value = self.duplicate(&operands[0])?;
            self.check(promises, &value)?;
            self.emit(
                Action::RequireDefined { cells: value.shape.cells, user: "an `llvm.assume`" },
                &value,
            )?;
        }
        Ok(())
    }
}
