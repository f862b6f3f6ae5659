//! Where one use stands otherwise than its row in the table.

use bstr::ByteSlice;
use ir::{Instruction, Item, ItemKind, Module, Space, Symbol};

use super::Coverage;
use super::alone::{is_kept_alone, is_made_up};
use super::scan::{Use, instructions};
use crate::loops;
use crate::lower::{has_function_attribute, plain_name};
use crate::table::Category::*;
use crate::table::Standing::{self, *};
use crate::table::{library_name, listed, standing};

pub(super) struct Context<'a> {
    module: &'a Module,
    coverage: Option<&'a Coverage>,
    /// Whether anything ran that a vectoriser could reorder.
    has_float_arithmetic: bool,
}

impl<'a> Context<'a> {
    pub fn new(module: &'a Module, coverage: Option<&'a Coverage>) -> Self {
        let mut functions = module.items_of(ItemKind::Definition);
        let has_float_arithmetic =
            functions.any(|it| instructions(it, coverage).any(loops::is_float_arithmetic));
        Context { module, coverage, has_float_arithmetic }
    }

    pub fn standing(&self, found: &Use) -> Standing {
        let Use { category, name, .. } = *found;
        let is_undecided = |it: &Coverage| it.undecided.contains(&(category, name));
        match standing(category, name) {
            _ if category == LibraryFunction => self.library_standing(found),
            _ if self.is_never_called(found) => MeansNothing,
            Checked if self.coverage.is_some_and(is_undecided) || self.is_unchecked(found) => {
                Unproved
            }
            Unproved if self.is_harmless(found) => MeansNothing,
            Unproved if self.coverage.is_some_and(|it| is_kept_alone(self.module, it, found)) => {
                MeansNothing
            }
            standing => standing,
        }
    }

    fn library_standing(&self, found: &Use) -> Standing {
        let symbol = Symbol::named(Space::Global, found.text.get(1..).unwrap_or_default());
        match self.module.item(symbol) {
            _ if self.coverage.is_some_and(|it| it.uncalled == Some(symbol)) => MeansNothing,
            // LLVM also makes calls of its own, such as to `puts` for `printf`.
            Some(item) if item.kind == ItemKind::Definition && !self.is_inline_copy(item) => {
                Unproved
            }
            Some(item) if item.kind == ItemKind::Definition => MeansNothing,
            Some(item) if has_function_attribute(self.module, item.statement(), "nobuiltin") => {
                MeansNothing
            }
            _ if self.is_never_called(found) => MeansNothing,
            Some(item) if self.coverage.is_some_and(|it| is_made_up(it, item)) => MeansNothing,
            _ => standing(LibraryFunction, found.name),
        }
    }

    /// A header's copy of a library function, such as `atoi`, that a function running alone did not call.
    fn is_inline_copy(&self, item: &Item) -> bool {
        let is_unused =
            |it: &Coverage| it.alone.is_some() && !it.reached.contains(&(item.symbol, item.symbol));
        item.statement().part("available_externally").is_some()
            && self.coverage.is_some_and(is_unused)
    }

    /// Only `speculatable` lets LLVM call a function that the program does not.
    fn is_never_called(&self, found: &Use) -> bool {
        let Use { owner, instruction, name, .. } = *found;
        let is_on_header = instruction.is_none() && owner.is_function() && name != "speculatable";
        let key = (owner.symbol, owner.symbol);
        is_on_header && self.coverage.is_some_and(|it| !it.reached.contains(&key))
    }

    /// The function that an attribute speaks of.
    fn subject<'u>(&'u self, found: &Use<'u>) -> Option<&'u Item> {
        found.instruction.map_or(Some(found.owner), |it| self.module.item(it.called_function()?))
    }

    fn is_on_checked_library(&self, found: &Use) -> bool {
        self.subject(found).filter(|it| it.kind == ItemKind::Declaration).is_some_and(|it| {
            listed(LibraryFunction, &library_name(&plain_name(it.name()))) == Some(Checked)
        })
    }

    /// The places where a run does not look for a promise that it checks elsewhere.
    fn is_unchecked(&self, found: &Use) -> bool {
        let call = found.instruction.filter(|it| it.opcode.is_call());
        let is_to_program = || {
            call.is_some_and(|it| it.intrinsic().is_none())
                && self.subject(found).is_none_or(|it| it.kind != ItemKind::Declaration)
        };
        let is_masked = |call: &Instruction| call.calls_intrinsic(&["masked."]);
        match (found.category, found.name) {
            (ParameterAttribute, "captures") => found.text.contains_str("ret:"),
            (ParameterAttribute, "dead_on_return") => found.text.contains_str("("),
            (ParameterAttribute, "returned") | (FunctionAttribute, "norecurse") => is_to_program(),
            (Metadata, "tbaa" | "tbaa.struct") => is_to_program() || call.is_some_and(is_masked),
            (Metadata, "invariant.load" | "invariant.group") => call.is_some(),
            (Bundle, _) => !call.is_some_and(|it| it.calls_intrinsic(&["assume"])),
            _ => false,
        }
    }

    fn is_harmless(&self, found: &Use) -> bool {
        let has_value = |value: &str| found.text.ends_with_str(format!("=\"{value}\""));
        match (found.category, found.name) {
            (FunctionAttribute, "\"denormal-fp-math\"" | "\"denormal-fp-math-f32\"") => {
                has_value("ieee") || has_value("ieee,ieee")
            }
            (FunctionAttribute, name) if name.starts_with("\"no-builtin-") => true,
            (FunctionAttribute, name)
                if name.ends_with("-math\"") || name.ends_with("-fpmad\"") =>
            {
                has_value("false")
            }
            // No run can tell whether an allocation of the library's was left out.
            (FunctionAttribute, "allockind" | "allocsize" | "builtin" | "\"alloc-family\"")
            | (FunctionAttribute, "\"alloc-variant-zeroed\"")
            | (ParameterAttribute, "allocalign" | "allocptr") => self.is_on_checked_library(found),
            (LoopProperty, "llvm.loop.vectorize.enable" | "llvm.loop.vectorize.width") => {
                !self.has_float_arithmetic || !loops::allows_reordering(found.name, found.text)
            }
            (Intrinsic, "fmuladd" | "is.constant") => {
                self.coverage.is_some_and(|it| it.tried_every_choice)
            }
            _ => false,
        }
    }
}
