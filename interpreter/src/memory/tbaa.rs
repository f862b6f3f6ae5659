//! Whether two `!tbaa` tags may name the same memory, by the LangRef's rules for struct paths.

use ir::{Module, PartKind, Statement, Symbol};
use rustc_hash::FxHashMap;

use crate::compute::Context;
use crate::metadata;
use crate::table::Category;

/// Ends a walk through nodes that form a cycle.
const LONGEST_PATH: usize = 64;
const LARGEST_SET: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Tag {
    base: Symbol,
    access: Symbol,
    offset: u64,
}

enum Entry {
    Tag(Tag),
    /// Stands for the loads with each of these tags.
    Set(Vec<u16>),
}

/// Numbers the tags of a module from one. Zero is no tag.
pub(crate) struct Tags<'a> {
    module: &'a Module,
    tags: Vec<Entry>,
    numbers: FxHashMap<Symbol, u16>,
    answers: FxHashMap<(u16, u16), bool>,
    unions: FxHashMap<(u16, u16), u16>,
    /// Whether some tag says more than is checked.
    is_partial: bool,
}

impl<'a> Tags<'a> {
    pub fn new(module: &'a Module) -> Self {
        Tags {
            module,
            tags: Vec::new(),
            numbers: FxHashMap::default(),
            answers: FxHashMap::default(),
            unions: FxHashMap::default(),
            is_partial: false,
        }
    }

    pub fn of(&mut self, access: &Statement) -> u16 {
        let symbol = access.part("!tbaa").and_then(|part| access.reference_in(part.span));
        symbol.map_or(0, |symbol| self.number(symbol))
    }

    pub fn number(&mut self, symbol: Symbol) -> u16 {
        if let Some(number) = self.numbers.get(&symbol) {
            return *number;
        }
        let tag = self.read(symbol).map(Entry::Tag);
        let number = self.add(tag);
        self.numbers.insert(symbol, number);
        number
    }

    fn add(&mut self, entry: Option<Entry>) -> u16 {
        let (Some(entry), Ok(number)) = (entry, u16::try_from(self.tags.len() + 1)) else {
            self.is_partial = true;
            return 0;
        };
        self.tags.push(entry);
        number
    }

    /// A number that may alias only what both `loads` and `tag` may.
    pub fn union(&mut self, loads: u16, tag: u16) -> u16 {
        if loads == 0 || loads == tag {
            return tag;
        } else if let Some(union) = self.unions.get(&(loads, tag)) {
            return *union;
        }
        let members = self.members(loads);
        let union = match members.contains(&tag) {
            true => loads,
            false => self.add(
                (members.len() < LARGEST_SET).then(|| Entry::Set([members, vec![tag]].concat())),
            ),
        };
        *self.unions.entry((loads, tag)).or_insert(union)
    }

    fn members(&self, number: u16) -> Vec<u16> {
        match &self.tags[usize::from(number) - 1] {
            Entry::Tag(_) => vec![number],
            Entry::Set(members) => members.clone(),
        }
    }

    pub fn note_undecided(&self, context: &mut Context) {
        if self.is_partial {
            context.leave_undecided(Category::Metadata, "tbaa");
            context.leave_undecided(Category::Metadata, "tbaa.struct");
        }
    }

    fn read(&mut self, symbol: Symbol) -> Option<Tag> {
        let node = self.module.item(symbol)?.statement();
        // A fourth field says that the memory never changes.
        self.is_partial |= metadata::values(node).nth(3).is_some_and(|it| it != b"0");
        let [(_, base), (_, access)] = node.references[..] else { return None };
        // In the newer format, which clang does not use by default, a type starts with its parent.
        let base_type = self.module.item(base)?.statement();
        base_type
            .at(base_type.parts_of(PartKind::Field).next()?.span)
            .starts_with(b"!\"")
            .then_some(())?;
        Some(Tag { base, access, offset: metadata::number(metadata::values(node).nth(2)?)? })
    }

    /// Only `a` may be a union.
    #[inline]
    pub fn may_alias(&mut self, a: u16, b: u16) -> bool {
        a == b || a == 0 || b == 0 || self.answer(a, b)
    }

    fn answer(&mut self, a: u16, b: u16) -> bool {
        if let Some(answer) = self.answers.get(&(a, b)) {
            return *answer;
        }
        let [&Entry::Tag(first), &Entry::Tag(second)] =
            [a, b].map(|it| &self.tags[usize::from(it) - 1])
        else {
            let answer = self.members(a).into_iter().all(|member| self.may_alias(member, b));
            return *self.answers.entry((a, b)).or_insert(answer);
        };
        let ancestors: Vec<_> = self.path(first.access, 0).collect();
        let common = self.path(second.access, 0).find(|it| ancestors.contains(it));
        let answer = common.is_none_or(|(common, _)| {
            let within = |outer, inner| self.overlaps_part(outer, inner, common);
            within(first, second).or_else(|| within(second, first)).unwrap_or(false)
        });
        self.answers.insert((a, b), answer);
        answer
    }

    /// If `inner`'s base type lies on the path of `outer`, whether they are the same member of it.
    fn overlaps_part(&self, outer: Tag, inner: Tag, common: Symbol) -> Option<bool> {
        if outer.access == outer.base && outer.access == common {
            return Some(true);
        }
        let (ty, offset) = self.path(outer.base, outer.offset).find(|(ty, _)| *ty == inner.base)?;
        Some(offset == inner.offset || ty == outer.access || inner.base == inner.access)
    }

    /// The member at `offset`, the member in that, and so on. A scalar's one member is its parent.
    fn path(&self, ty: Symbol, offset: u64) -> impl Iterator<Item = (Symbol, u64)> {
        let inner = |(ty, offset): &(Symbol, u64)| {
            let node = self.module.item(*ty)?.statement();
            let offsets = node.parts_of(PartKind::Field).skip(2).step_by(2);
            let offsets =
                offsets.map(|field| metadata::value(node, field).and_then(metadata::number));
            let members = node.references.iter().zip(offsets.chain([Some(0)]));
            let before =
                members.filter_map(|((_, ty), start)| Some((*ty, offset.checked_sub(start?)?)));
            before.last()
        };
        std::iter::successors(Some((ty, offset)), inner).take(LONGEST_PATH)
    }
}
