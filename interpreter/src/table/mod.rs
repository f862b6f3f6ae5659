//! The one table of what a module can rely on, and how far a run vouches for each.

mod external;
mod functions;
mod promises;
mod rust_name;

pub(crate) use external::{Known, Treatment, treatment};
pub(crate) use rust_name::RustName;

use std::borrow::Cow;
use std::fmt::{self, Display, Formatter};
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Category {
    /// A string attribute has its quotes in its name.
    FunctionAttribute,
    ParameterAttribute,
    ResultAttribute,
    Flag,
    Linkage,
    /// Without its `!`.
    Metadata,
    /// An entry of `!llvm.loop`.
    LoopProperty,
    Bundle,
    /// Without `llvm.` and the types.
    Intrinsic,
    LibraryFunction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// A run stops if the program breaks it, or depends on a choice that it leaves to LLVM.
    Checked,
    /// It allows no other behaviour in a program that has one thread and ends.
    MeansNothing,
    Unproved,
}

/// Names with spaces between them. An unproved family of intrinsics may end in `.*`.
type Rows = (Category, Standing, &'static str);

/// Every row of the table.
pub fn table() -> impl Iterator<Item = (Category, &'static str, Standing)> {
    promises::ROWS.iter().chain(functions::ROWS).flat_map(|(category, standing, names)| {
        names.split_ascii_whitespace().map(|name| (*category, name, *standing))
    })
}

/// What the table lacks is unproved.
pub fn standing(category: Category, name: &str) -> Standing {
    listed(category, name).unwrap_or(Standing::Unproved)
}

pub(crate) fn listed(category: Category, name: &str) -> Option<Standing> {
    static INDEX: LazyLock<FxHashMap<(Category, &str), Standing>> = LazyLock::new(|| {
        table().map(|(category, name, standing)| ((category, name), standing)).collect()
    });
    INDEX.get(&(category, name)).copied()
}

/// An intrinsic's name in the table: `memcpy.inline` for `llvm.memcpy.inline.p0.p0.i64`.
pub(crate) fn intrinsic_family(name: &str) -> Option<&str> {
    let name = name.strip_prefix("llvm.")?;
    let is_type = |text: &str| {
        let digits = text.trim_start_matches(|it: char| it.is_ascii_lowercase());
        let letters = &text[..text.len() - digits.len()];
        match digits.chars().next() {
            Some('0'..='9') => {
                ["i", "b", "f", "bf", "ppcf", "p", "v", "nxv", "a"].contains(&letters)
            }
            Some('_') => ["s", "sl", "f"].contains(&letters),
            _ => false,
        }
    };
    let first_type = name.match_indices('.').find(|(at, _)| is_type(&name[at + 1..]));
    Some(first_type.map_or(name, |(at, _)| &name[..at]))
}

/// A library function's name in the table, without what glibc's headers and rustc add to it.
pub(crate) fn library_name(name: &str) -> Cow<'_, str> {
    match name.rfind("__rust_").filter(|_| name.starts_with("_R")) {
        Some(at) => name[at..].into(),
        None if let Some(rust) = RustName::of(name) => rust.row().into(),
        None => name
            .strip_prefix("__isoc23_")
            .filter(|it| it.starts_with("strto"))
            .unwrap_or(name)
            .into(),
    }
}

impl Display for Category {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self {
            Category::FunctionAttribute => "function attribute",
            Category::ParameterAttribute => "parameter attribute",
            Category::ResultAttribute => "result attribute",
            Category::Flag => "flag",
            Category::Linkage => "linkage",
            Category::Metadata => "metadata",
            Category::LoopProperty => "loop property",
            Category::Bundle => "operand bundle",
            Category::Intrinsic => "intrinsic",
            Category::LibraryFunction => "library function",
        })
    }
}
