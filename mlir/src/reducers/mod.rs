//! The reducers for MLIR, one idea to a file.

mod aliases;
mod arguments;
mod attributes;
mod blocks;
mod constants;
mod inline;
mod locations;
mod names;
mod operands;
mod operations;
mod regions;
mod resources;
mod results;
mod shapes;
mod symbols;

use ir::Cleanup;
use reducers::{Counts, Document, Reducer, Stage, Tactic};

use crate::edit::{Respelling, Spelled};
use crate::{Edit, Module, Reproducer, Size};

type MlirReducer = Reducer<Module>;

const FIRST_PASSES: MlirReducer = Reducer {
    name: "first-passes",
    about: "Starts from the output of the passes that only prepare the bug",
    stage: Stage::Operands,
    tactics: &[Tactic::Rewrite],
};

impl Document for Module {
    type Edit = Edit;
    type Size = Size;

    const REDUCERS: &'static [MlirReducer] = &[
        locations::REDUCER,
        resources::REDUCER,
        symbols::REDUCER,
        results::REDUCER,
        operations::REDUCER,
        blocks::BRANCHES,
        blocks::REDUCER,
        regions::HOIST,
        regions::REDUCER,
        arguments::REDUCER,
        inline::REDUCER,
        results::RETURNS,
        operands::REDUCER,
        attributes::REDUCER,
        FIRST_PASSES,
        operands::OPTIONAL,
        aliases::REDUCER,
        constants::REDUCER,
        shapes::REDUCER,
        names::REDUCER,
    ];

    fn apply(&self, edits: &[&Edit], cleanup: Cleanup) -> Self {
        Module::apply(self, edits, cleanup)
    }

    fn print(&self) -> Vec<u8> {
        Module::print(self)
    }

    fn size(&self) -> Size {
        Module::size(self)
    }

    fn counts(&self) -> Counts {
        Module::counts(self)
    }

    /// New ids keep what failed on this module from being held against that one.
    fn reread(&self, text: Vec<u8>) -> Option<Self> {
        Some(Self::read_from_id(&text, self.next_id).ok()?.apply(&[], Cleanup::Minimal))
    }
}

impl Module {
    /// The edits that take out what is the user's own, in groups that stand or fall together.
    pub fn private_parts(&self) -> Vec<Vec<Edit>> {
        let mut parts = attributes::added(self);
        parts.extend(names::private_parts(self));
        parts.push(constants::setting(self, 1, |_, value| value.starts_with("dense<")));
        parts.extend([resources::data(self), vec![Edit::DropLocations]]);
        parts.retain(|it| !it.is_empty());
        parts
    }

    pub fn without_reproducer(mut self) -> Self {
        self.resources.retain(|it| &*it.groups[1] != Reproducer::KEY);
        Self { spelling: None, ..self }
    }
}

fn respell(of: Spelled, old: &str, new: &str) -> Edit {
    Edit::Respell(Respelling { of, old: old.into(), new: new.into() })
}
