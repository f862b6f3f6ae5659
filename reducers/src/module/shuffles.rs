//! Simplifies shuffle masks.

use ir::{
    BodyEdit, Edit, Instruction, Module, Opcode, Place, Replacement, Symbol, Value, cat, elements,
    mask_lanes, mask_text,
};

use super::{IrReducer, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "shuffles",
    about: "Replaces a shuffle by a source, drops a source, and turns lanes to poison, identity or a splat",
    stage: Stage::Operands,
    tactics: &[
        Tactic::Together(|module| each(module, |it| it.source(0))),
        Tactic::Together(|module| each(module, |it| it.source(1))),
        Tactic::Together(|module| each(module, |it| it.one_source())),
        Tactic::Together(|module| each(module, |it| it.splat())),
        Tactic::Together(|module| each(module, |it| it.identity())),
        Tactic::Together(|module| each(module, |it| it.lane_by_lane(|_, _| None))),
        Tactic::Together(|module| {
            each(module, |it| it.lane_by_lane(|at, width| Some(if at < width { at } else { 0 })))
        }),
    ],
};

struct Shuffle<'a> {
    module: &'a Module,
    function: Symbol,
    place: Place,
    instruction: &'a Instruction,
    lanes: Vec<Option<u64>>,
    /// The number of lanes in each source.
    width: u64,
}

fn each(module: &Module, propose: fn(&Shuffle) -> Vec<Edit>) -> Vec<Edit> {
    let shuffles = walk::placed(module).filter(|(_, _, it)| it.opcode == Opcode::ShuffleVector);
    let edits = shuffles.filter_map(|(function, place, instruction)| {
        let [source, _, mask] = &instruction.operands[..] else { return None };
        let (lanes, width) =
            (mask_lanes(instruction, mask)?, source.ty.lanes().filter(|it| *it > 0)?);
        Some(propose(&Shuffle {
            module,
            function: function.symbol,
            place,
            instruction,
            lanes,
            width,
        }))
    });
    edits.flatten().collect()
}

impl Shuffle<'_> {
    fn set(&self, operand: usize, text: ir::Bytes) -> Edit {
        Edit::Splice { place: self.place, span: self.instruction.operands[operand].span, text }
    }

    fn with_lanes(&self, lanes: &[Option<u64>]) -> Vec<Edit> {
        Vec::from_iter(
            (lanes != self.lanes).then(|| self.set(2, mask_text(lanes, self.module.dialect))),
        )
    }

    fn source(&self, index: usize) -> Vec<Edit> {
        let source = &self.instruction.operands[index];
        let fits = self.lanes.len() as u64 == self.width && source.value != Value::Undefined;
        let removal =
            BodyEdit::Remove(self.instruction.id, Replacement::of(self.instruction, source));
        Vec::from_iter(fits.then_some(Edit::Body(self.function, removal)))
    }

    /// Takes every lane from the source that gives the most.
    fn one_source(&self) -> Vec<Edit> {
        let operands = &self.instruction.operands;
        if operands[1].value == Value::Undefined {
            return Vec::new();
        }
        let (first, second): (Vec<u64>, Vec<u64>) =
            self.lanes.iter().flatten().partition(|lane| **lane < self.width);
        let kept = &operands[usize::from(second.len() > first.len())];
        let lanes: Vec<_> =
            self.lanes.iter().map(|lane| lane.map(|lane| lane % self.width)).collect();
        let sources = [
            self.set(0, cat!(self.instruction.at(kept.span))),
            self.set(1, self.module.dialect.poison()),
        ];
        vec![Edit::All([&sources[..], &self.with_lanes(&lanes)].concat())]
    }

    fn splat(&self) -> Vec<Edit> {
        self.with_lanes(&vec![Some(0); self.lanes.len()])
    }

    fn identity(&self) -> Vec<Edit> {
        let lanes: Vec<_> =
            (0..self.lanes.len() as u64).map(|at| (at < self.width).then_some(at)).collect();
        self.with_lanes(&lanes)
    }

    /// One edit for each lane that is neither poison nor what `wanted` gives for its place.
    fn lane_by_lane(&self, wanted: fn(u64, u64) -> Option<u64>) -> Vec<Edit> {
        let written = elements(&self.instruction.text, self.instruction.operands[2].span);
        let edit = |((at, lane), element): ((u64, &Option<u64>), &ir::Element)| {
            let new = wanted(at, self.width);
            let text = new.map_or(self.module.dialect.poison(), |new| new.to_string().into());
            (lane.is_some() && *lane != new).then_some(Edit::Splice {
                place: self.place,
                span: element.span,
                text,
            })
        };
        let is_spelled_out = written.len() == self.lanes.len();
        (0..).zip(&self.lanes).zip(&written).filter(|_| is_spelled_out).filter_map(edit).collect()
    }
}
