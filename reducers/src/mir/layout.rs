//! Makes the result easier to read.

use ir::Cleanup;
use ir::mir::{Change, Edit, File};

use super::{MirReducer, walk};
use crate::{Reducer, Stage, Tactic};

pub(super) const NUMBERS: MirReducer = Reducer {
    name: "names",
    about: "Numbers blocks and virtual registers in order",
    stage: Stage::Names,
    tactics: &[Tactic::Apart(|file| {
        if_new(file, Edit::All(walk::functions(file, |_| vec![Change::Renumber])))
    })],
};

pub(super) const REDUCER: MirReducer = Reducer {
    name: "comments",
    about: "Drops comments and evens out spacing",
    stage: Stage::Layout,
    tactics: &[Tactic::Apart(|file| if_new(file, Edit::Layout))],
};

fn if_new(file: &File, edit: Edit) -> Vec<Edit> {
    let is_new = file.apply([&edit], Cleanup::Minimal).print() != file.print();
    Vec::from_iter(is_new.then_some(edit))
}
