//! A unit in two parts: all of it with weak functions, and a few functions that override those.
//!
//! The first is compiled once and unoptimised, so a probe costs only what it optimises.

use std::collections::{HashMap, HashSet};

use ir::{Cleanup, Edit, Item, ItemKind, Module, Place, Space, Span, Symbol};

use super::functions::has_linkage;

/// The inliner seldom takes a function with more instructions, unless it has one caller.
const SMALL: u32 = 120;
const LOCAL: [&str; 2] = ["internal", "private"];
const INLINE: [&str; 2] = ["linkonce_odr", "available_externally"];
const OTHER_LINKAGES: [&str; 4] = ["linkonce_odr", "linkonce", "weak_odr", "weak"];

pub struct Parts {
    /// With no alias of a function, since that needs its aliasee beside it.
    module: Module,
    referrers: HashMap<Symbol, Vec<Symbol>>,
}

impl Parts {
    pub fn new(module: &Module) -> Self {
        let direct = module.items_of(ItemKind::Alias).filter_map(|alias| {
            let aliasee = globals_in(module, alias).find(|it| it.kind == ItemKind::Definition)?;
            (alias.value_type() == aliasee.value_type() && !has_linkage(alias, &["weak"]))
                .then(|| Edit::Replace { old: alias.symbol, new: aliasee.name().to_vec().into() })
        });
        let module = module.apply(&direct.collect::<Vec<_>>(), Cleanup::Minimal);
        let mut referrers = HashMap::<_, Vec<_>>::new();
        for user in module.globals() {
            for used in globals_in(&module, user).filter(|it| it.symbol != user.symbol) {
                referrers.entry(used.symbol).or_default().push(user.symbol);
            }
        }
        referrers.values_mut().for_each(Vec::dedup);
        Self { module, referrers }
    }

    /// All of `module`, with each function weak and all that [`Self::only`] may need visible.
    pub fn rest(module: &Module) -> Module {
        let edits = module.globals().filter(|it| !it.is_reserved()).filter_map(|item| {
            match (item.kind, has_linkage(item, &LOCAL)) {
                (ItemKind::Definition, true) => relinked(item, "weak hidden"),
                (ItemKind::Definition, _) if has_linkage(item, &["available_externally"]) => None,
                (ItemKind::Definition, _) => relinked(item, "weak"),
                (_, false) => None,
                _ if is_copied_constant(item) => None,
                _ if is_constant(item) => relinked(item, "weak_odr hidden"),
                _ => relinked(item, "hidden"),
            }
        });
        module.apply(&edits.collect::<Vec<_>>(), Cleanup::Minimal)
    }

    /// `guilty`, with the constants that they use and the inline functions that are not `cleared`.
    pub fn only(&self, guilty: &[Symbol], cleared: &HashSet<Symbol>) -> Vec<u8> {
        let module = &self.module;
        let is_needed = |item: &Item| match item.kind {
            ItemKind::Definition => {
                !cleared.contains(&item.symbol)
                    && (has_linkage(item, &LOCAL) || has_linkage(item, &INLINE))
            }
            _ => is_constant(item) && !has_linkage(item, &OTHER_LINKAGES),
        };
        let overriding = HashSet::<Symbol>::from_iter(guilty.to_vec());
        let (mut kept, mut pending) = (overriding.clone(), guilty.to_vec());
        while let Some(user) = pending.pop().and_then(|it| module.item(it)) {
            let needed = globals_in(module, user).filter(|it| is_needed(it));
            pending.extend(needed.map(|it| it.symbol).filter(|it| kept.insert(*it)));
        }
        // Passes know more of a function whose callers are all here.
        let is_used_outside = |item: &Item| {
            let mut users = self.referrers.get(&item.symbol).into_iter().flatten();
            users.any(|it| !overriding.contains(it))
        };
        let edits =
            module.globals().filter_map(|item| match (item.kind, has_linkage(item, &LOCAL)) {
                (ItemKind::Declaration, _) => None,
                (_, is_local) if overriding.contains(&item.symbol) => match is_local {
                    true => is_used_outside(item).then(|| relinked(item, "hidden"))?,
                    false if has_linkage(item, &["available_externally"]) => None,
                    false => relinked(item, ""),
                },
                (ItemKind::Variable, is_local) if kept.contains(&item.symbol) => {
                    let linkage = if is_local { "weak_odr hidden" } else { "weak_odr" };
                    (!is_copied_constant(item)).then(|| relinked(item, linkage))?
                }
                _ if kept.contains(&item.symbol) => None,
                (ItemKind::Variable, _) if item.is_reserved() => Some(Edit::Remove(item.symbol)),
                (ItemKind::Alias, _) => Some(Edit::Remove(item.symbol)),
                _ => Some(Edit::Declare(item.symbol)),
            });
        module.apply(&edits.chain([Edit::Sweep]).collect::<Vec<_>>(), Cleanup::Minimal).print()
    }

    /// With the functions among `all` that may be inlined into them, in the order of `all`.
    pub fn with_callees(&self, functions: &[Symbol], all: &[Symbol]) -> Vec<Symbol> {
        let may_be_inlined = |item: &&Item| {
            let has_one_caller = has_linkage(item, &LOCAL)
                && self.referrers.get(&item.symbol).is_some_and(|it| it.len() == 1);
            item.kind == ItemKind::Definition
                && (has_one_caller || item.size().instructions <= SMALL)
        };
        let (mut found, mut pending) =
            (HashSet::<Symbol>::from_iter(functions.to_vec()), functions.to_vec());
        while let Some(user) = pending.pop().and_then(|it| self.module.item(it)) {
            let callees = globals_in(&self.module, user).filter(may_be_inlined);
            pending.extend(callees.map(|it| it.symbol).filter(|it| found.insert(*it)));
        }
        all.iter().copied().filter(|it| found.contains(it)).collect()
    }
}

fn globals_in<'a>(module: &'a Module, user: &'a Item) -> impl Iterator<Item = &'a Item> {
    user.references
        .iter()
        .filter(|it| it.space() == Space::Global)
        .filter_map(|it| module.item(*it))
}

fn is_constant(item: &Item) -> bool {
    let statement = item.statement();
    item.kind == ItemKind::Variable
        && statement.keyword() == b"constant"
        && !statement.operands.is_empty()
}

/// Any other constant has one address, which both parts must agree on.
fn is_copied_constant(item: &Item) -> bool {
    is_constant(item)
        && (has_linkage(item, &["private"])
            || has_linkage(item, &LOCAL) && has_linkage(item, &["unnamed_addr"]))
}

/// Gives a definition another linkage, and takes a function out of its comdat.
pub fn relinked(item: &Item, linkage: &str) -> Option<Edit> {
    let (statement, place) = (item.statement(), Place::Item(item.symbol));
    let old = LOCAL.iter().chain(&OTHER_LINKAGES).find_map(|it| statement.part(it));
    let (span, text) = match old {
        Some(old) => (old.span, linkage.to_owned()),
        None => {
            // It comes first after `define`, or after the `=` of a variable.
            let lead =
                if item.is_function() { "define".len() } else { item.name().len() + " =".len() };
            let at = statement.span.start + lead as u32;
            (Span::new(at, at), format!(" {linkage}"))
        }
    };
    let comdat = statement.part("comdat").filter(|_| item.is_function() && linkage != "weak");
    let edits = [Edit::Splice { place, span, text: text.into() }].into_iter();
    Some(Edit::All(edits.chain(comdat.map(|it| Edit::erase(place, it.removal))).collect()))
}
