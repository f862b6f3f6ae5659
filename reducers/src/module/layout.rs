//! Drops comments, carriage returns and uneven spacing.

use ir::Edit;

use super::IrReducer;
use crate::{Reducer, Stage, Tactic};

pub(super) const REDUCER: IrReducer = Reducer {
    name: "comments",
    about: "Drops comments and evens out spacing",
    stage: Stage::Layout,
    tactics: &[Tactic::Apart(|_| vec![Edit::Layout])],
};
