//! Which functions can be run alone.

use ir::{Cleanup, Edit, Item, ItemKind, Module, PartKind, Place, Symbol};

use crate::lower::is_internal;

/// The definitions that can be called from outside, in the module's order. LLVM may change the
/// signature of any other, assume things of its callers, or drop it.
pub fn entries(module: &Module) -> Vec<Symbol> {
    let exported = module.items_of(ItemKind::Definition).filter(|it| why_no_entry(it).is_none());
    exported.map(|it| it.symbol).collect()
}

pub(super) fn why_no_entry(item: &Item) -> Option<&'static str> {
    let has = |linkage| item.statement().part(linkage).is_some();
    match () {
        _ if item.kind != ItemKind::Definition => Some("the module does not define it"),
        _ if is_internal(item) => Some("it is internal, so it is run only through its callers"),
        _ if has("available_externally") || has("linkonce") || has("linkonce_odr") => {
            Some("LLVM may drop it, so it is run only through its callers")
        }
        _ => None,
    }
}

/// The module with its functions and its mutable variables exported, if that changes anything.
pub fn exposed(module: &Module) -> Option<Module> {
    let expose = |item: &Item| {
        let statement = item.statement();
        // A GPU's shared memory has an address space, and must stay internal.
        let is_variable = item.kind == ItemKind::Variable
            && statement.keyword() == b"global"
            && statement.parts_of(PartKind::AddressSpace).next().is_none();
        let is_named = item.symbol.number().is_none() && !item.is_reserved();
        (is_named && (is_variable || item.kind == ItemKind::Definition)).then_some(())?;
        let place = Place::Item(item.symbol);
        statement.parts_of(PartKind::Linkage).find_map(|part| match statement.at(part.span) {
            b"internal" | b"private" => Some(Edit::erase(place, part.removal)),
            b"linkonce" => Some(Edit::Splice { place, span: part.span, text: "weak".into() }),
            b"linkonce_odr" => {
                Some(Edit::Splice { place, span: part.span, text: "weak_odr".into() })
            }
            _ => None,
        })
    };
    let edits = Vec::from_iter(module.globals().filter_map(expose));
    (!edits.is_empty()).then(|| module.apply(&edits, Cleanup::Minimal))
}
