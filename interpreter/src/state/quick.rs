//! Runs the short forms of operations, one after the other, until one does not apply.

use super::State;
use super::locals::{DORMANT, ended, started};
use crate::code::{Code, Slot};
use crate::compute::{Context, FloatOp, IntegerOp, compare, on_host, plain_integer, resize};
use crate::halt::NOWHERE;
use crate::lane::{Cell, Flaw, Lane};
use crate::layout::Layout;
use crate::memory::Memory;
use crate::quick::{Kind, Quick};
use crate::word::signed;

impl State<'_> {
    /// Gives the first operation that it left undone. It enters no block that would take the
    /// count of steps to `due`.
    #[inline(never)]
    pub fn run_quickly(
        &mut self,
        code: &Code,
        reached: &[std::cell::Cell<bool>],
        mut next: usize,
        due: u64,
    ) -> usize {
        let State { registers, context, memory, shapes, .. } = self;
        let (constants, frame) = (&registers.constants[..], &mut registers.stack[registers.base..]);
        let (due, mut site) = (due.min(context.limits.steps), context.site);
        loop {
            let op = &code.quick[next];
            site = if op.site == NOWHERE { site } else { op.site };
            let get = |Slot(slot): Slot| {
                let bank = if slot < Slot::CONSTANT { &*frame } else { constants };
                &bank[(slot & !Slot::CONSTANT) as usize]
            };
            macro_rules! integer {
                ($op:expr) => {
                    plain_integer($op, &op.flags, op.scalar.width, get(op.a), get(op.b))
                };
            }
            macro_rules! float {
                ($op:expr) => {
                    on_host($op, &op.flags, op.scalar, get(op.a), get(op.b))
                };
            }
            macro_rules! only_if {
                ($holds:expr) => {{
                    if !$holds {
                        break;
                    }
                    next += 1;
                    continue;
                }};
            }
            let result = match op.kind {
                Kind::Slow => break,
                Kind::Move => Some(*get(op.a)),
                Kind::LoadLocal => {
                    Some(frame[op.a.0 as usize]).filter(|it| it.mark.flaw <= Flaw::Pointer)
                }
                Kind::StoreLocal => {
                    (frame[op.to.0 as usize].mark.flaw != DORMANT.flaw).then(|| *get(op.a))
                }
                Kind::StartLocal => Some(started(op.number, context)),
                Kind::EndLocal => Some(ended()),
                Kind::Add => integer!(IntegerOp::Add),
                Kind::Sub => integer!(IntegerOp::Sub),
                Kind::Mul => integer!(IntegerOp::Mul),
                Kind::And => integer!(IntegerOp::And),
                Kind::Xor => integer!(IntegerOp::Xor),
                Kind::Integer(other) => integer!(other),
                Kind::FloatAdd => float!(FloatOp::Add),
                Kind::FloatSub => float!(FloatOp::Sub),
                Kind::FloatMul => float!(FloatOp::Mul),
                Kind::FloatDiv => float!(FloatOp::Div),
                Kind::FloatCompare(relation) => float!(FloatOp::Compare(relation)),
                Kind::Compare(relation, signed) => {
                    let (operands, distinct) =
                        ([get(op.a), get(op.b)], |a: &Cell, b: &Cell| memory.are_distinct(a, b));
                    Some(compare(
                        relation,
                        signed,
                        &op.flags,
                        op.scalar.width,
                        operands,
                        context,
                        distinct,
                    ))
                    .filter(Cell::is_known)
                }
                Kind::Resize(signed) => {
                    let value = Some(get(op.a)).filter(|it| it.is_known());
                    value
                        .map(|it| {
                            resize(signed, &op.flags, op.scalar.width, op.number, it, context)
                        })
                        .filter(Cell::is_known)
                }
                Kind::Select => {
                    let condition = get(Slot(op.number));
                    condition
                        .is_known()
                        .then(|| *get(if condition.bits != 0 { op.a } else { op.b }))
                }
                Kind::Address => address(op, get(op.a), get(op.b), memory),
                Kind::Load(tag) => match op.scalar.width {
                    32 => memory.load_plainly::<4>(get(op.a), op.number, tag, &shapes.layout),
                    64 => memory.load_plainly::<8>(get(op.a), op.number, tag, &shapes.layout),
                    8 => memory.load_plainly::<1>(get(op.a), op.number, tag, &shapes.layout),
                    _ => memory.load_plainly::<2>(get(op.a), op.number, tag, &shapes.layout),
                },
                Kind::Store(tag) => {
                    only_if!(store(op, tag, get(op.a), get(op.to), memory, &shapes.layout, context))
                }
                Kind::RequireDefined => only_if!(!get(op.a).mark.flaw.is_undefined()),
                Kind::UseAddress => only_if!(get(op.a).mark.view | get(op.to).mark.view == 0),
                Kind::ProbeBlock => only_if!({
                    context.trace.enter_block(op.number);
                    true
                }),
                Kind::ProbeCompare => only_if!({
                    let (a, b) = (get(op.a), get(op.b));
                    (a.is_known() && b.is_known())
                        .then(|| context.trace.compare(site, [a.bits, b.bits], op.scalar))
                        .is_some()
                }),
                Kind::Jump | Kind::Branch => {
                    let condition = get(op.a);
                    let is_taken = matches!(op.kind, Kind::Jump) || condition.bits != 0;
                    let target = if is_taken { op.number } else { op.b.0 } as usize;
                    let block = code.blocks[target];
                    if !condition.is_known() || context.steps.saturating_add(block.steps) >= due {
                        break;
                    }
                    reached[target].set(true);
                    (context.steps, next) = (context.steps + block.steps, block.first_op);
                    continue;
                }
            };
            let Some(result) = result else { break };
            frame[op.to.0 as usize] = result;
            next += 1;
        }
        context.site = site;
        next
    }
}

/// An address that starts and ends in its object breaks no flag but `nuw`.
#[inline(always)]
fn address(op: &Quick, base: &Cell, index: &Cell, memory: &Memory) -> Option<Cell> {
    let object = memory.object(base).filter(|it| index.is_known() && it.watch.is_none())?;
    let offset = signed(index.bits, op.scalar.width).checked_mul(op.number.into())?;
    let bits = base.bits.checked_add_signed(offset).filter(|_| offset >= 0 || !op.flags.nuw)?;
    (object.holds(base.bits, 0) && object.holds(bits, 0)).then_some(Lane { bits, ..*base })
}

#[inline(always)]
fn store(
    op: &Quick,
    tag: u16,
    pointer: &Cell,
    value: &Cell,
    memory: &mut Memory,
    layout: &Layout,
    context: &mut Context,
) -> bool {
    match op.scalar.width {
        32 => memory.store_plainly::<4>(pointer, op.number, tag, value, layout, context),
        64 => memory.store_plainly::<8>(pointer, op.number, tag, value, layout, context),
        8 => memory.store_plainly::<1>(pointer, op.number, tag, value, layout, context),
        _ => memory.store_plainly::<2>(pointer, op.number, tag, value, layout, context),
    }
    .is_some()
}
