//! Removes attributes.

use bstr::ByteSlice;
use ir::{Edit, ItemKind, Module, Part, PartKind, Place, Span, Statement};

use super::{IrReducer, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "attributes",
    about: "Removes attributes from functions, calls, parameters and attribute groups",
    stage: Stage::Details,
    tactics: &[Tactic::Together(written), Tactic::Together(grouped)],
};

pub(super) const TARGET_FEATURES: IrReducer = Reducer {
    name: "target-features",
    about: "Removes single features from \"target-features\"",
    stage: Stage::Details,
    tactics: &[Tactic::Together(features)],
};

/// The verifier checks these against an intrinsic, an alloca or the other end of a call.
const REQUIRED: [&str; 5] = ["immarg", "elementtype", "swifterror", "preallocated", "inalloca"];
/// A `musttail` call must agree on these with its caller.
const OF_THE_ABI: [&str; 7] =
    ["sret", "byval", "byref", "inreg", "swiftself", "swiftasync", "align"];

fn groups(module: &Module) -> impl Iterator<Item = (Place, &Statement)> {
    module
        .items_of(ItemKind::AttributeGroup)
        .map(|item| (Place::Item(item.symbol), &**item.statement()))
}

fn can_go(statement: &Statement, part: &Part) -> bool {
    let head = statement.head(part);
    let is_implied = match head {
        b"noinline" => statement.part("optnone").is_some(),
        b"allockind" => statement.part("\"alloc-variant-zeroed\"").is_some(),
        _ => REQUIRED.iter().any(|it| it.as_bytes() == head),
    };
    part.kind == PartKind::Attribute && !is_implied
}

fn written(module: &Module) -> Vec<Edit> {
    let has_tail_calls = walk::placed(module).any(|(_, _, it)| it.must_precede_return());
    walk::parts(walk::statements(module), |_, statement, part| {
        let is_of_the_abi = OF_THE_ABI.iter().any(|it| it.as_bytes() == statement.head(part));
        can_go(statement, part)
            && !(is_of_the_abi && (has_tail_calls || statement.part("x86_intrcc").is_some()))
    })
}

fn grouped(module: &Module) -> Vec<Edit> {
    walk::parts(groups(module), |_, group, part| can_go(group, part))
}

fn features(module: &Module) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (place, statement) in groups(module).chain(walk::headers(module)) {
        let Some(part) = statement.part("\"target-features\"") else { continue };
        let list =
            statement.at(part.span).strip_suffix(b"\"").and_then(|it| it.rsplit_once_str("\""));
        let Some((before, list)) = list else { continue };
        let mut start = part.span.start + before.len() as u32 + 1;
        // Each takes the comma after it, and the last the one before it.
        for feature in list.split_inclusive(|byte| *byte == b',') {
            let end = start + feature.len() as u32;
            let is_last = !feature.ends_with(b",");
            edits.push(match is_last && feature.len() < list.len() {
                true => Edit::erase(place, Span::new(start - 1, end)),
                false => Edit::erase(place, Span::new(start, end)),
            });
            start = end;
        }
    }
    edits
}
