//! Tells the search what a run compares.

use super::State;
use crate::code::Probe;
use crate::lane::Cell;
use crate::shape::Scalar;
use crate::trace::Want;
use crate::word::Word;

const MOST_COMPARED_OBJECTS: usize = 8;

impl State<'_> {
    pub(super) fn probe(&mut self, probe: &Probe) {
        let site = self.context.site;
        match *probe {
            Probe::Block(number) => self.context.trace.enter_block(number),
            Probe::Compare { operands, scalar, orders } => {
                let [a, b] = operands.map(|it| self.registers[it]);
                if a.is_known() && b.is_known() {
                    return self.context.trace.compare(site, [a.bits, b.bits], scalar);
                }
                self.context.trace.note_outcome(site, a.bits.cmp(&b.bits));
                self.relate([b, a], orders);
            }
            Probe::Distance(operands) => self.relate(operands.map(|it| self.registers[it]), true),
            Probe::Wrap { operands, scalar, subtracts, flags } => {
                let ([a, b], trace) =
                    (operands.map(|it| self.registers[it]), &mut self.context.trace);
                if a.is_known() && b.is_known() && trace.is_first_at(site) {
                    // The first operand at which the result has just wrapped.
                    let is_signed = flags.nsw && (!flags.nuw || trace.turn.is_multiple_of(2));
                    let rises = subtracts == (is_signed && b.bits.is_negative(scalar.width));
                    let edge = if is_signed { u64::sign(scalar.width) } else { 0 };
                    let result = edge.wrapping_sub((!rises).into());
                    let wanted = if subtracts {
                        result.wrapping_add(b.bits)
                    } else {
                        result.wrapping_sub(b.bits)
                    };
                    trace.hint([a.bits, wanted & u64::mask(scalar.width)], scalar);
                }
            }
            Probe::Switch(value, width, ref cases) => {
                let (value, trace) = (self.registers[value], &mut self.context.trace);
                if let Some(case) = cases.get(trace.turn % cases.len().max(1)) {
                    trace.hint([value.bits, *case], Scalar::integer(width));
                }
            }
        }
    }

    /// Pointers into two objects of the input meet, the likelier end first.
    fn relate(&mut self, pointers: [Cell; 2], orders: bool) {
        // A variable that stands for the end of a list must be in the input to be pointed to.
        if !pointers.iter().any(Cell::is_known) {
            for slot in pointers.map(|it| self.memory.slot(&it)).into_iter().flatten() {
                let watch =
                    self.memory.objects[slot].watch.iter_mut().filter(|it| it.given.is_none());
                watch.for_each(|it| it.is_touched = true);
            }
        }
        let [Some(end), Some(start)] = pointers.map(|it| self.memory.object(&it)?.given()) else {
            return;
        };
        let (trace, pair) = (&mut self.context.trace, [end, start]);
        let seen = &mut trace.hints.compared_objects;
        if end != start && seen.len() < MOST_COMPARED_OBJECTS && !seen.contains(&pair) {
            seen.push(pair);
            if orders {
                trace.want(Want::SameObject(pair));
            }
        }
    }
}
