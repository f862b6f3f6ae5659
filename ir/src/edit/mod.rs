//! Edits as data, and the one place that keeps the IR valid around them.
//!
//! Any set of edits proposed for one module can be applied together. An edit whose target
//! another has removed does nothing.

mod block_address;
mod body;
mod call_lists;
mod chains;
mod control_flow;
mod data;
mod dead_code;
mod debug_info;
mod draft;
mod globals;
mod inline;
mod layout;
mod members;
mod rename;
mod rerouting;
mod retype;
mod signature;
mod splices;
mod statement_text;
mod sweep;
mod type_change;
mod use_list;

pub use data::{BodyEdit, Cleanup, Edit, Place, Replacement, Site};
pub use type_change::TypeChange;

use crate::Module;
use draft::Draft;

impl Module {
    pub fn apply<'a>(&self, edits: impl IntoIterator<Item = &'a Edit>, cleanup: Cleanup) -> Module {
        let mut flat = Vec::new();
        edits.into_iter().for_each(|edit| edit.flatten(&mut flat));
        let edits = flat.as_slice();
        let mut draft = Draft::new(self, cleanup);
        // Spans refer to the unedited text, so they go first.
        draft.splice(edits);
        draft.add_items(edits);
        draft.retype(edits);
        draft.remove_members(edits);
        draft.edit_bodies(edits);
        draft.remove_globals(edits);
        draft.change_signatures(edits);
        draft.close_functions();
        // These work on finished items.
        draft.strip_debug_info(edits);
        draft.sweep(edits.contains(&&Edit::Sweep));
        draft.repair_use_list_orders();
        draft.rename_items(edits);
        if edits.contains(&&Edit::Layout) {
            draft.lay_out();
        }
        draft.finish()
    }
}
