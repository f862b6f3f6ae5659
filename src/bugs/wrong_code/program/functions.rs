//! The functions of a unit as a range to bisect: any of them can be left unoptimised, or split off.

use std::collections::HashSet;

use ir::{Cleanup, Edit, Item, ItemKind, Module, Place, Space, Span, Symbol};

/// Each attribute group has a copy with this much added to its number.
const UNOPTIMISED_GROUPS: u64 = 1 << 24;
/// The verifier does not accept these beside `optnone`.
const OPTIMISING: [&str; 3] = ["optsize", "minsize", "optdebug"];

/// The definitions that can be left unoptimised. Those that are `inline` in the source are many,
/// and a fault mostly needs several of them, so they count only `with_inline`.
pub fn switchable(module: &Module, with_inline: bool) -> Vec<Symbol> {
    let is_switchable = |item: &&Item| {
        let Some(group) = group_of(item).and_then(|(_, group)| module.item(group)) else {
            return false;
        };
        let has = |attribute: &str| words(group).any(|word| word == attribute);
        let is_inline =
            has("inlinehint") || has_linkage(item, &["linkonce_odr", "available_externally"]);
        !has("alwaysinline") && !has("optnone") && (with_inline || !is_inline)
    };
    module.items_of(ItemKind::Definition).filter(is_switchable).map(|item| item.symbol).collect()
}

/// The module with `optnone` on each of `functions`.
pub fn sparing(module: &Module, functions: &HashSet<Symbol>) -> Vec<u8> {
    let copy = |group: Symbol| group.number().unwrap_or(0) + UNOPTIMISED_GROUPS;
    let mut text = Vec::<u8>::new();
    for item in module.items() {
        let spared = functions.contains(&item.symbol).then(|| group_of(item)).flatten();
        match spared {
            Some((span, group)) => {
                text.extend(&item.text[..span.start as usize]);
                text.extend(format!("#{}", copy(group)).bytes());
                text.extend(&item.text[span.end as usize..]);
            }
            None => text.extend(&item.text[..]),
        }
        if item.kind == ItemKind::AttributeGroup {
            let kept = words(item)
                .skip_while(|it| *it != "{")
                .skip(1)
                .filter(|it| !OPTIMISING.contains(it));
            let (number, kept) = (copy(item.symbol), kept.collect::<Vec<_>>().join(" "));
            text.extend(format!("\nattributes #{number} = {{ noinline optnone {kept}\n").bytes());
        }
    }
    text
}

/// Two modules that link to the same code: `guilty` with the inline functions and constants that
/// they use, and all the rest. `cleared` are the functions that are not needed in the first.
pub fn split(module: &Module, guilty: &[Symbol], cleared: &HashSet<Symbol>) -> [Vec<u8>; 2] {
    let is_local = |item: &Item| has_linkage(item, &["internal", "private"]);
    let is_copied = |item: &Item| match item.kind {
        ItemKind::Definition => {
            !cleared.contains(&item.symbol)
                && (is_local(item) || has_linkage(item, &["linkonce_odr", "available_externally"]))
        }
        _ => is_local(item) && item.statement().keyword() == b"constant",
    };
    let (mut kept, mut shared) = (HashSet::<Symbol>::from_iter(guilty.to_vec()), HashSet::new());
    let mut pending = guilty.to_vec();
    while let Some(user) = pending.pop().and_then(|it| module.item(it)) {
        let globals = user.references.iter().filter(|it| it.space() == Space::Global);
        for used in globals.filter_map(|it| module.item(*it)) {
            if !is_copied(used) {
                shared.insert(used.symbol);
            } else if kept.insert(used.symbol) {
                pending.push(used.symbol);
            }
        }
    }
    let export = |item: &Item| {
        let changes = [("internal", "hidden"), ("private", "hidden"), ("linkonce_odr", "weak_odr")];
        changes.into_iter().find_map(|(old, new)| {
            let (place, span) = (Place::Item(item.symbol), item.statement().part(old)?.span);
            Some(Edit::Splice { place, span, text: new.into() })
        })
    };
    let crossing =
        module.globals().filter(|it| shared.contains(&it.symbol) || guilty.contains(&it.symbol));
    let exported = module.apply(&crossing.filter_map(export).collect::<Vec<_>>(), Cleanup::Minimal);
    let others = exported.globals().filter(|it| !kept.contains(&it.symbol));
    let leave = others.filter_map(|item| match item.kind {
        ItemKind::Declaration => None,
        ItemKind::Variable if item.is_reserved() => Some(Edit::Remove(item.symbol)),
        ItemKind::Alias => (!shared.contains(&item.symbol)).then_some(Edit::Remove(item.symbol)),
        _ => Some(Edit::Declare(item.symbol)),
    });
    let first: Vec<_> = leave.chain([Edit::Sweep]).collect();
    let rest: Vec<_> = guilty.iter().copied().map(Edit::Declare).collect();
    [first, rest].map(|edits| exported.apply(&edits, Cleanup::Minimal).print())
}

/// As in the IR, without its sigil and quotes.
pub fn symbol_name(module: &Module, function: Symbol) -> String {
    let name = module.item(function).map(Item::name).unwrap_or_default();
    String::from_utf8_lossy(name).trim_matches(['@', '"']).to_owned()
}

fn has_linkage(item: &Item, linkages: &[&str]) -> bool {
    linkages.iter().any(|it| item.statement().part(it).is_some())
}

fn group_of(function: &Item) -> Option<(Span, Symbol)> {
    function
        .statement()
        .references
        .iter()
        .copied()
        .find(|(_, it)| it.space() == Space::AttributeGroup)
}

fn words(group: &Item) -> impl Iterator<Item = &str> {
    let statement = group.statement();
    str::from_utf8(statement.at(statement.span)).unwrap_or_default().split(' ')
}
