//! The reducers for LLVM IR, one to a file.

mod arguments;
mod attributes;
mod blocks;
mod branches;
mod callees;
mod constants;
mod debug_info;
mod decorations;
mod focus;
mod functions;
mod gather;
mod globals;
mod inline;
mod instructions;
mod kinds;
mod layout;
mod linkage;
mod members;
mod memory_types;
mod metadata;
mod metadata_nodes;
mod module_data;
mod names;
mod opcodes;
mod operands;
mod pads;
mod returns;
mod shuffles;
mod sidesteps;
mod sink;
mod tail_calls;
mod ties;
mod tokens;
mod type_rules;
mod types;
mod values;
mod vectors;
mod walk;

use ir::{Cleanup, Edit, ItemKind, Module, Size};

use crate::search::{Outcome, Request, Stopped, search};
use crate::{Counts, Document, Number, Reducer, Stage, Tactic};

type IrReducer = Reducer<Module>;

const IR_PASSES: IrReducer = Reducer {
    name: "ir-passes",
    about: "Runs sroa, simplifycfg, instcombine and others through your own LLVM",
    stage: Stage::Code,
    tactics: &[Tactic::Rewrite],
};

impl Document for Module {
    type Edit = Edit;
    type Size = Size;

    const REDUCERS: &'static [IrReducer] = &[
        focus::REDUCER,
        debug_info::REDUCER,
        globals::UNUSED,
        functions::BODIES,
        metadata::NAMED,
        IR_PASSES,
        debug_info::RECORDS,
        branches::SWITCH_CASES,
        branches::REDUCER,
        blocks::UNREACHABLE,
        blocks::MERGE,
        instructions::EFFECTS,
        branches::INVOKES,
        instructions::VALUES,
        blocks::REDUCER,
        arguments::REDUCER,
        tail_calls::REDUCER,
        functions::REDUCER,
        inline::REDUCER,
        gather::REDUCER,
        module_data::TRIPLE,
        module_data::REDUCER,
        metadata::ATTACHMENTS,
        attributes::REDUCER,
        attributes::TARGET_FEATURES,
        globals::ALIASES,
        globals::INITIALIZERS,
        globals::REDUCER,
        linkage::REDUCER,
        linkage::CALLING_CONVENTIONS,
        decorations::FLAGS,
        decorations::ALIGNMENT,
        decorations::ATOMICS,
        decorations::BUNDLES,
        decorations::CLAUSES,
        metadata_nodes::REDUCER,
        returns::REDUCER,
        arguments::OF_CALLS,
        operands::REDUCER,
        pads::REDUCER,
        tokens::REDUCER,
        shuffles::REDUCER,
        callees::REDUCER,
        opcodes::REDUCER,
        sink::REDUCER,
        sidesteps::REDUCER,
        memory_types::REDUCER,
        members::REDUCER,
        types::CASTS,
        vectors::REDUCER,
        types::WIDTHS,
        types::KINDS,
        types::ADDRESS_SPACES,
        constants::REDUCER,
        constants::INTEGERS,
        names::REDUCER,
        layout::REDUCER,
    ];

    fn apply(&self, edits: &[&Edit], cleanup: Cleanup) -> Module {
        Module::apply(self, edits.iter().copied(), cleanup)
    }

    #[inline(never)]
    fn search(self, request: Request<Self>) -> Result<Outcome, Stopped> {
        search(self, request)
    }

    fn print(&self) -> Vec<u8> {
        Module::print(self)
    }

    fn size(&self) -> Size {
        Module::size(self)
    }

    fn counts(&self) -> Counts {
        Counts {
            functions: self.items_of(ItemKind::Definition).count(),
            instructions: Module::size(self).instructions as usize,
            bytes: self.items().map(|item| item.text.len()).sum(),
        }
    }

    fn kinds_of(&self, edit: &Edit) -> Vec<u64> {
        kinds::of(self, edit)
    }

    fn numbers(&self) -> Vec<Number<Edit>> {
        constants::numbers(self)
    }

    fn reread(&self, text: Vec<u8>) -> Option<Module> {
        let mut module = Module::read(text).ok()?;
        // LLVM may upgrade what it prints, to syntax that the user's compiler rejects.
        let is_upgraded = module.dialect.opaque_pointers
            && self.dialect.typed_pointers
            && !self.dialect.opaque_pointers;
        module.dialect = self.dialect;
        let source = module
            .items_of(ItemKind::Setting)
            .filter(|it| it.statement().keyword() == b"source_filename");
        let tidying: Vec<Edit> =
            source.map(|item| Edit::Remove(item.symbol)).chain([Edit::Layout]).collect();
        (!is_upgraded).then(|| module.apply(&tidying, Cleanup::Minimal))
    }
}
