//! Removes bulk data, such as a model's weights, before it slows every test.

use reducers::{Reducer, Stage, Tactic};

use super::MlirReducer;
use super::constants::setting;
use crate::{Edit, Module, Reproducer};

pub(super) const REDUCER: MlirReducer = Reducer {
    name: "resources",
    about: "Removes the data of resources and of large constants",
    stage: Stage::Module,
    tactics: &[Tactic::Together(data), Tactic::Together(large_constants), Tactic::Seldom(zeros)],
};

/// In bytes of text.
const LARGE: usize = 1024;

/// A resource without data is valid, as `--mlir-elide-resource-strings-if-larger` leaves it.
pub(super) fn data(module: &Module) -> Vec<Edit> {
    let data = module.resources.iter().filter(|it| &*it.groups[1] != Reproducer::KEY);
    data.map(|it| Edit::SetResource(it.key.clone(), None)).collect()
}

fn large_constants(module: &Module) -> Vec<Edit> {
    setting(module, 1, |_, value| value.len() > LARGE)
}

/// Where a resource must have data, it need not be the user's. The first four bytes are its
/// alignment.
fn zeros(module: &Module) -> Vec<Edit> {
    let blobs = module.resources.iter().filter_map(|it| {
        let (start, data) = it.value.split_at_checked("\"0x04000000".len())?;
        let zeros = format!("{start}{}\"", "0".repeat(data.len().checked_sub(1)?));
        (start.starts_with("\"0x") && zeros != *it.value)
            .then(|| Edit::SetResource(it.key.clone(), Some(zeros.into())))
    });
    blobs.collect()
}
