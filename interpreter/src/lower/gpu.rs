//! The intrinsics of AMDGPU and NVPTX that have a meaning for one work-item.
//!
//! Each work-item is a wave with one active lane, which hides what goes wrong between lanes.

use ir::Instruction;

use super::Lowering;
use super::attributes::flags;
use crate::code::{Action, OpKind, Slot, Transfer, Typed};
use crate::compute::{Flags, FloatOp, IntegerOp, Operation, Relation, format};
use crate::gpu::Query;
use crate::halt::{Step, invalid};
use crate::shape::{Class, Scalar};
use crate::table::intrinsic_family;

const WARP_SIZE: u128 = 32;

#[derive(Clone, Copy)]
enum Meaning {
    Query(Query),
    Barrier,
    Nothing,
    Exact,
    /// What it gives depends on the other lanes of its wave.
    OneLane,
}

fn meaning(family: &str) -> Option<Meaning> {
    let (stem, last) = family.rsplit_once('.')?;
    let dimension = ["x", "y", "z"].iter().position(|it| *it == last);
    if let Some(dimension) = dimension {
        return Some(Meaning::Query(match stem {
            "amdgcn.workitem.id" | "nvvm.read.ptx.sreg.tid" => Query::Item(dimension),
            "amdgcn.workgroup.id" | "nvvm.read.ptx.sreg.ctaid" => Query::Group(dimension),
            "nvvm.read.ptx.sreg.ntid" => Query::GroupSize(dimension),
            "nvvm.read.ptx.sreg.nctaid" => Query::Groups(dimension),
            _ => return None,
        }));
    }
    Some(match family.split_once('.')? {
        ("amdgcn", "dispatch.ptr") => Meaning::Query(Query::Dispatch),
        ("amdgcn", "implicitarg.ptr") => Meaning::Query(Query::ImplicitArguments),
        ("amdgcn", "kernarg.segment.ptr") => Meaning::Query(Query::Arguments),
        ("amdgcn", "s.barrier" | "wave.barrier")
        | ("nvvm", "barrier0" | "barrier.cta.sync.aligned.all") => Meaning::Barrier,
        ("amdgcn", "end.cf" | "s.waitcnt" | "sched.barrier" | "unreachable")
        | ("nvvm", "membar.cta" | "membar.gl" | "membar.sys") => Meaning::Nothing,
        // The `i24` of `mul.i24` reads as a type.
        ("amdgcn", "fmad.ftz" | "fmed3" | "mul" | "mul.u24" | "mulhi" | "mulhi.u24" | "rcp")
        | ("nvvm", "internal.addrspace.wrap" | "read.ptx.sreg.warpsize")
        | ("nvvm", "ldg.global.f" | "ldg.global.i" | "ldg.global.p") => Meaning::Exact,
        ("amdgcn", "ballot" | "else" | "if" | "if.break" | "loop" | "mbcnt.hi" | "mbcnt.lo")
        | ("amdgcn", "readfirstlane" | "readlane") => Meaning::OneLane,
        _ => return None,
    })
}

pub(super) fn is_gpu_intrinsic(name: &str) -> bool {
    intrinsic_family(name).and_then(meaning).is_some()
}

/// Whether a run gives this intrinsic its whole meaning. `ldg` also promises that memory is constant.
pub(crate) fn is_exact_on_gpu(family: &str) -> bool {
    meaning(family).is_some_and(|it| !matches!(it, Meaning::OneLane)) && !family.contains(".ldg.")
}

impl Lowering<'_, '_> {
    pub(super) fn gpu_intrinsic(
        &mut self,
        name: &str,
        call: &Instruction,
        arguments: &[Typed],
        to: &Typed,
    ) -> Step {
        let family = intrinsic_family(name).ok_or_else(invalid)?;
        match meaning(family).ok_or_else(invalid)? {
            Meaning::Query(query) => {
                return to.word().and_then(|_| self.emit(Action::Ask(query), to));
            }
            Meaning::Barrier => return self.push(OpKind::Barrier, Slot::ZERO, 1),
            Meaning::Nothing => return Ok(()),
            Meaning::Exact | Meaning::OneLane => {}
        }
        let (plain, own) = (Flags::default(), flags(call));
        let (integer, float) = (Operation::Integer, Operation::Float);
        let widen = Operation::Resize { signed: false };
        match (family.split_once('.').ok_or_else(invalid)?.1, arguments) {
            ("fmed3", [a, b, c]) => self.lanewise(float(FloatOp::Median), own, &[a, b, c], to),
            ("rcp", [value]) => {
                let scalar = value.shape.lanes()?.0;
                let Class::Float(kind) = scalar.class else { return Err(invalid()) };
                let one = self.known(scalar, format::from_host(kind, 1.0))?;
                self.lanewise(
                    float(FloatOp::Div),
                    Flags { approximate: true, ..own },
                    &[&one, value],
                    to,
                )
            }
            ("fmad.ftz", [a, b, c]) => {
                let flushed = std::mem::replace(&mut self.flushes, true);
                let product = self.computed(float(FloatOp::Mul), own, &[a, b], a.shape.lanes()?.0);
                let sum =
                    product.and_then(|it| self.lanewise(float(FloatOp::Add), own, &[&it, c], to));
                self.flushes = flushed;
                sum
            }
            (name, [a, b]) if name.starts_with("mul") => {
                let (resize, long) =
                    (Operation::Resize { signed: !name.ends_with("u24") }, Scalar::integer(64));
                let mut factor = |value| {
                    let low = self.computed(resize, plain, &[value], Scalar::integer(24))?;
                    self.computed(resize, plain, &[&low], long)
                };
                let (a, b) = (factor(a)?, factor(b)?);
                let product = self.computed(integer(IntegerOp::Mul), plain, &[&a, &b], long)?;
                let by = self.known(long, if name.starts_with("mulhi") { 32 } else { 0 })?;
                let part =
                    self.computed(integer(IntegerOp::LShr), plain, &[&product, &by], long)?;
                self.lanewise(widen, plain, &[&part], to)
            }
            ("read.ptx.sreg.warpsize", []) => {
                let size = self.known(Scalar::integer(32), WARP_SIZE)?;
                self.copy(&size, to)
            }
            ("internal.addrspace.wrap", [pointer]) => {
                self.lanewise(Operation::AddressCast, plain, &[pointer], to)
            }
            (name, [pointer, _]) if name.starts_with("ldg.") => {
                self.emit(Action::Load(Transfer::plain(pointer, to, 1)?), to)
            }
            ("ballot", [condition]) => self.lanewise(widen, plain, &[condition], to),
            ("mbcnt.lo" | "mbcnt.hi", [_, value]) | ("readfirstlane" | "readlane", [value, ..]) => {
                self.copy(value, to)
            }
            // A mask has the lanes that wait: for the other arm, or for the end of the loop.
            ("if" | "else", [value]) => {
                let (enters, zero) = (to.member(0)?, self.known(value.shape.lanes()?.0, 0)?);
                self.lanewise(compare(Relation::GREATER), plain, &[value, &zero], &enters)?;
                let waits =
                    self.computed(compare(Relation::EQUAL), plain, &[value, &zero], Scalar::BOOL)?;
                self.lanewise(widen, plain, &[&waits], &to.member(1)?)
            }
            ("if.break", [condition, mask]) => {
                let leaves = self.computed(widen, plain, &[condition], mask.shape.lanes()?.0)?;
                self.lanewise(integer(IntegerOp::Or), plain, &[&leaves, mask], to)
            }
            ("loop", [mask]) => {
                let zero = self.known(mask.shape.lanes()?.0, 0)?;
                self.lanewise(compare(Relation::GREATER), plain, &[mask, &zero], to)
            }
            _ => Err(invalid()),
        }
    }
}

fn compare(relation: Relation) -> Operation {
    Operation::Compare { relation, signed: false }
}
