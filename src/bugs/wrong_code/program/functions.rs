//! The functions of a unit as a range to bisect: any of them can be left unoptimised.

use std::collections::HashSet;

use ir::{Item, ItemKind, Module, Space, Span, Symbol};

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

/// As in the IR, without its sigil and quotes.
pub fn symbol_name(module: &Module, function: Symbol) -> String {
    let name = module.item(function).map(Item::name).unwrap_or_default();
    String::from_utf8_lossy(name).trim_matches(['@', '"']).to_owned()
}

pub fn has_linkage(item: &Item, linkages: &[&str]) -> bool {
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
