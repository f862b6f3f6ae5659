//! Prepares translation units to be linked into one module that is optimised as they were.

use ir::{Cleanup, Edit, Item, ItemKind, Module, Type};

/// Each call from one unit to another goes through a weak alias, which no pass can see through.
pub fn kept_apart(units: &[Module]) -> Vec<Vec<u8>> {
    let is_in = |kind, item: &Item| {
        let is_such =
            |it: &Item| it.kind == kind && (kind != ItemKind::Definition || is_strong(it));
        units.iter().any(|unit| unit.item(item.symbol).is_some_and(is_such))
    };
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let far_name = |item: &Item| format!("{}.far", text(&item.name()[1..]));
    let apart = |unit: &Module| {
        let called =
            unit.items_of(ItemKind::Declaration).filter(|it| is_in(ItemKind::Definition, it));
        let rename = |item: &Item| Edit::Rename { old: item.symbol, name: far_name(item).into() };
        let mut out = unit.apply(&called.map(rename).collect::<Vec<_>>(), Cleanup::Minimal).print();
        let defined = unit.items_of(ItemKind::Definition).filter(|item| is_strong(item));
        for item in defined.filter(|item| is_in(ItemKind::Declaration, item)) {
            let Some(ty) = item.value_type() else { continue };
            let pointee = (!unit.dialect.opaque_pointers).then(|| ty.clone().into());
            let [ty, pointer] =
                [ty, Type::Pointer { space: 0, pointee }].map(|it| text(&it.text()));
            let (alias, name) = (far_name(item), text(item.name()));
            out.extend(format!("\n@{alias} = weak alias {ty}, {pointer} {name}\n").bytes());
        }
        out
    };
    units.iter().map(apart).collect()
}

/// The one definition of a plain name that other units can call.
fn is_strong(function: &Item) -> bool {
    let weaker =
        ["internal", "private", "available_externally", "linkonce_odr", "weak", "weak_odr"];
    !function.name().contains(&b'"')
        && weaker.iter().all(|it| function.statement().part(it).is_none())
}
