//! What a module relies on that a run does not vouch for, and the module without it.
//!
//! A compiler is at fault only if it still goes wrong once all such promises are taken out.

mod alone;
mod exceptions;
mod removal;
mod scan;

use std::fmt::{self, Display, Formatter};

use ir::{Module, Symbol};
use rustc_hash::FxHashSet;

use crate::ending::Source;
use crate::machine::Run;
use crate::table::{Category, Standing};
use removal::Removal;

pub use removal::without;

/// One use of something in [the table](crate::table()).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Promise {
    pub category: Category,
    /// As the table has it.
    pub name: String,
    /// The function or variable that it is in or on, with its sigil.
    pub owner: String,
    pub source: Option<Source>,
    removal: Option<Removal>,
}

/// What a run reached, and where it could not decide a promise that it usually checks.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// By function and block. A function's own symbol stands for its calls.
    pub(crate) reached: FxHashSet<(Symbol, Symbol)>,
    pub(crate) undecided: Vec<(Category, &'static str)>,
    /// Whether each mixture of the choices that the run met was tried.
    pub(crate) tried_every_choice: bool,
    /// If one function ran alone, whether its input was meant for a native run.
    pub(crate) alone: Option<bool>,
    /// That function, if nothing calls it, so that LLVM cannot take it for the library's.
    pub(crate) uncalled: Option<Symbol>,
}

#[derive(Debug)]
pub enum Proof {
    /// The module relies on nothing that is unproved.
    AsItIs,
    /// This module has no unproved promises, and still shows the bug.
    Without(Module),
    /// The bug goes when this is taken out, or it cannot be taken out.
    Needs(Promise),
}

/// Every use in the module, whatever its standing.
pub fn promises(module: &Module) -> Vec<Promise> {
    scan::scan(module, None, |_| true)
}

/// The unproved promises that could bear on `run`, which is a run of this module without
/// `any_choice`. If it did not finish, any code could have run.
pub fn unproved(module: &Module, run: &Run) -> Vec<Promise> {
    unproved_in(module, matches!(run.ending, crate::Ending::Finished(_)).then_some(&run.coverage))
}

pub(crate) fn unproved_in(module: &Module, coverage: Option<&Coverage>) -> Vec<Promise> {
    let context = exceptions::Context::new(module, coverage);
    scan::scan(module, coverage, |it| context.standing(it) == Standing::Unproved)
}

/// Finds out whether a bug in `module` stays without its unproved promises.
///
/// `shows_bug` must interpret the module that it is given anew, since its reference may differ.
/// It is asked once if the bug stays, and otherwise as often as a bisection takes.
pub fn prove<E>(
    module: &Module,
    run: &Run,
    mut shows_bug: impl FnMut(&Module) -> Result<bool, E>,
) -> Result<Proof, E> {
    let mut promises = unproved(module, run);
    if let Some(fixed) = promises.iter().position(|it| !it.is_removable()) {
        return Ok(Proof::Needs(promises.swap_remove(fixed)));
    } else if promises.is_empty() {
        return Ok(Proof::AsItIs);
    }
    let plain = without(module, &promises);
    if shows_bug(&plain)? {
        return Ok(Proof::Without(plain));
    }
    // The bug stays without the first `stays` promises, and goes without the first `goes`.
    let (mut stays, mut goes) = (0, promises.len());
    while goes - stays > 1 {
        let middle = stays.midpoint(goes);
        match shows_bug(&without(module, &promises[..middle]))? {
            true => stays = middle,
            false => goes = middle,
        }
    }
    Ok(Proof::Needs(promises.swap_remove(stays)))
}

impl Promise {
    /// Whether [`without`] takes it out.
    pub fn is_removable(&self) -> bool {
        self.removal.is_some()
    }

    /// The name as the IR writes it, such as `!tbaa` or `llvm.fmuladd`.
    pub fn spelling(&self) -> String {
        match self.category {
            Category::Metadata => format!("!{}", self.name),
            Category::Intrinsic => format!("llvm.{}", self.name),
            _ => self.name.clone(),
        }
    }

    /// Why a miscompile that needs it is not proved, as a clause.
    pub fn reason(&self) -> &'static str {
        match (self.category, self.name.as_str()) {
            _ if matches!(self.removal, Some(Removal::Rename(_))) => {
                "LLVM is allowed to take a function of this name for the library's"
            }
            (_, "builtin" | "allockind") => "LLVM is allowed to leave out such an allocation",
            (
                Category::LoopProperty,
                "llvm.loop.vectorize.enable" | "llvm.loop.vectorize.width",
            ) => "LLVM is allowed to reorder arithmetic on floats in such a loop",
            (Category::Intrinsic, "fmuladd") => "LLVM is allowed to fuse each one or not",
            (Category::Intrinsic, "is.constant") => "LLVM is allowed to answer each one either way",
            (Category::Intrinsic | Category::LibraryFunction, _) => {
                "LLVM is allowed to fold it, and its result may differ from the library's"
            }
            (Category::Flag, "afn" | "arcp" | "contract" | "fast" | "nsz" | "reassoc") => {
                "LLVM is allowed to change the result"
            }
            _ => "the interpreter cannot check that the program keeps this promise",
        }
    }
}

impl Display for Promise {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "the {} `{}` in {}", self.category, self.spelling(), self.owner)?;
        self.source.iter().try_for_each(|source| write!(f, " ({source})"))
    }
}
