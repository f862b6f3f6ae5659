//! Which declarations need which.
//!
//! A declaration is live once its name is mentioned by live code, and the class around it is live.
//! A *root* is one that nothing after it mentions.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::lookup::{Home, Key, Lookup};
use crate::token::{Kind, Word};
use crate::tree::{Item, Role, Scope, Span, Tree};
use crate::unit::Unit;

/// A function with this many overloads, such as `swap`, has one for each class.
const MANY_OVERLOADS: usize = 4;

pub struct Liveness {
    /// In the order of the file.
    pub roots: Vec<usize>,
    /// The ids of the last tokens of all the other declarations.
    used: FxHashSet<u64>,
}

impl Tree {
    pub fn liveness(&self) -> &Liveness {
        self.liveness.get_or_init(|| {
            let (mut marker, mut roots) = (Marker::new(self), Vec::new());
            // Uses follow declarations, and a class comes before its members.
            let mut order = marker.declarations.clone();
            order.sort_by_key(|it| std::cmp::Reverse(self.items[*it].span.end));
            for at in order {
                if !marker.is_live[at] {
                    roots.push(at);
                    marker.mark(at);
                }
            }
            roots.sort_unstable();
            let used = marker.declarations.iter().filter(|it| roots.binary_search(it).is_err());
            Liveness { used: used.map(|it| self.id(self.items[*it].span.end - 1)).collect(), roots }
        })
    }
}

/// Removes what was used in `before`, and is no longer.
pub fn without_orphans(before: &Tree, edited: Unit) -> Unit {
    let (used, tree) = (&before.liveness().used, edited.tree());
    let is_root = |item: &Item| !used.contains(&tree.id(item.span.end - 1));
    keeping(&edited, is_root).unwrap_or(edited)
}

/// Only the roots and what they need. `None` if that is everything.
pub fn keeping(unit: &Unit, is_root: impl Fn(&Item) -> bool) -> Option<Unit> {
    let (tree, mut marker) = (unit.tree(), Marker::new(unit.tree()));
    for at in marker.declarations.clone() {
        if is_root(&tree.items[at]) {
            marker.is_wanted[at] = true;
            marker.pending.push(at);
        }
    }
    marker.settle();
    for at in marker.declarations.clone() {
        marker.is_live[at] &= !marker.imports_nothing(&tree.items[at]);
    }
    for at in (0..tree.items.len()).filter(|it| tree.items[*it].role == Role::Namespace) {
        if marker.needs_namespace(&tree.items[at]) {
            marker.keep(at);
        }
    }
    let mut dead: Vec<Span> = Vec::new();
    for (at, item) in tree.items.iter().enumerate() {
        let is_dead = match item.role {
            Role::Namespace => !marker.is_live[at],
            _ => !marker.is_live[at] && marker.declarations.binary_search(&at).is_ok(),
        };
        if is_dead && dead.last().is_none_or(|it| it.end <= item.span.start) {
            dead.push(item.span.clone());
        }
    }
    let (mut tokens, mut at) = (Vec::new(), 0);
    for span in &dead {
        tokens.extend_from_slice(&tree.tokens[at..span.start]);
        at = span.end;
    }
    tokens.extend_from_slice(&tree.tokens[at..]);
    (!dead.is_empty()).then(|| unit.with_tokens(tokens))
}

/// Whether it is at the level of a file, or a member of a class that is.
pub fn is_declaration(tree: &Tree, item: &Item) -> bool {
    let mut around = std::iter::successors(Some(item), |it| Some(&tree.items[it.parent?]));
    item.role != Role::Namespace && around.all(|it| matches!(it.scope, Scope::File | Scope::Class))
}

/// Whether a member matters though nothing names it, as a field or a constructor does.
pub fn is_part_of_class(tree: &Tree, item: &Item) -> bool {
    let Some(owner) = tree.owner(item) else { return false };
    let Some(name) = item.name else { return item.role != Role::Enum };
    let is_conversion =
        tree.before(name) == "operator" && !matches!(tree.kind(name), Kind::Mark | Kind::Open);
    let after = item.parameters.map_or(0..0, |it| it..item.body.unwrap_or(item.span.end));
    let is_friend = tree.has_specifier(item, "friend");
    !is_friend && owner.name.is_some_and(|it| tree.word(it) == tree.word(name))
        || is_conversion
        || item.role == Role::Variable && !is_friend && !tree.has_specifier(item, "static")
        || item.role == Role::Class && !item.other_names.is_empty()
        || tree.is_import(item)
        || tree.has_specifier(item, "virtual")
        || tree.find(after, "override").is_some()
}

struct Marker<'a> {
    tree: &'a Tree,
    declarations: Vec<usize>,
    is_live: Vec<bool>,
    /// It is live as soon as its class is.
    is_wanted: Vec<bool>,
    lookup: Lookup<'a>,
    given: FxHashSet<Key>,
    /// The declarations that answer to each key.
    answering: FxHashMap<Key, Vec<usize>>,
    /// Each has had its name mentioned.
    is_named: Vec<bool>,
    qualifiers: FxHashSet<Word>,
    pending: Vec<usize>,
}

impl<'a> Marker<'a> {
    fn new(tree: &'a Tree) -> Self {
        let all = 0..tree.items.len();
        let declarations = Vec::from_iter(all.filter(|it| is_declaration(tree, &tree.items[*it])));
        let (lookup, mut answering) = (Lookup::new(tree), FxHashMap::<Key, Vec<usize>>::default());
        for &at in &declarations {
            let item = &tree.items[at];
            for name in item.name.iter().chain(&item.other_names) {
                let mut keys = Vec::new();
                lookup.keys_of(item, *name, &mut keys);
                keys.into_iter().for_each(|key| answering.entry(key).or_default().push(at));
            }
        }
        let none = vec![false; tree.items.len()];
        Self {
            tree,
            declarations,
            is_live: none.clone(),
            is_wanted: none.clone(),
            lookup,
            given: FxHashSet::default(),
            answering,
            is_named: none,
            qualifiers: FxHashSet::default(),
            pending: Vec::new(),
        }
    }

    fn mark(&mut self, at: usize) {
        self.is_wanted[at] = true;
        self.pending.push(at);
        self.settle();
    }

    fn settle(&mut self) {
        let tree = self.tree;
        while let Some(at) = self.pending.pop() {
            let item = &tree.items[at];
            let has_home = tree.owner(item).and(item.parent).is_none_or(|it| self.is_live[it]);
            if self.is_live[at] || !has_home || !self.is_wanted[at] && !self.is_called_for(at) {
                continue;
            }
            self.keep(at);
            let homes = self.lookup.homes(item);
            if let Some(name) = item.name.map(|it| tree.word(it)) {
                self.give(Key::Needed(name));
                if is_type(item) {
                    self.give(Key::Type(name));
                }
            }
            let (mut from, mut child) = (item.span.start, at + 1);
            while child < item.next {
                let member = &tree.items[child];
                if member.scope == Scope::Class {
                    self.mention_all(from..member.span.start, &homes);
                    self.is_wanted[child] |= is_part_of_class(tree, member);
                    self.pending.push(child);
                    from = member.span.end;
                }
                child = member.next;
            }
            // An enumerator is no mention of a class of its name, but its value may be.
            for name in item.other_names.iter().filter(|_| item.role == Role::Enum) {
                self.mention_all(from..*name, &homes);
                from = from.max(name + 1);
            }
            self.mention_all(from..item.span.end, &homes);
        }
    }

    /// With the namespaces around it.
    fn keep(&mut self, at: usize) {
        let mut around = Some(at);
        while let Some(inner) = around.filter(|it| !self.is_live[*it]) {
            (self.is_live[inner], around) = (true, self.tree.items[inner].parent);
        }
    }

    fn is_called_for(&mut self, at: usize) -> bool {
        let subjects = self.is_named[at].then(|| subjects(self.tree, &self.tree.items[at]));
        let Some(subjects) = subjects else { return false };
        let mut keys = subjects.into_iter().map(|it| Key::Type(self.tree.word(it)));
        let missing = keys.find(|it| !self.given.contains(it));
        missing.inspect(|it| self.answering.entry(*it).or_default().push(at)).is_none()
    }

    fn mention_all(&mut self, span: Span, homes: &[Home]) {
        let (tree, mut keys) = (self.tree, Vec::new());
        for at in span {
            self.lookup.mentioned(at, homes, &mut |key| keys.push(key));
            if tree.is_name(at) && (tree.text(at + 1) == "::" || tree.text(at + 1) == ";") {
                self.qualifiers.insert(tree.word(at));
            }
        }
        keys.into_iter().for_each(|key| self.give(key));
    }

    fn give(&mut self, key: Key) {
        if self.given.insert(key) {
            for at in self.answering.remove(&key).unwrap_or_default() {
                self.is_named[at] = true;
                self.pending.push(at);
            }
        }
    }

    /// Whether it is a `using n::f;`, and every `f` in `n` is dead.
    fn imports_nothing(&self, item: &Item) -> bool {
        let tree = self.tree;
        let name = item.name.filter(|_| item.scope == Scope::File && tree.is_import(item));
        let Some((name, namespace)) = name.zip(name.and_then(|it| tree.qualifier(it))) else {
            return false;
        };
        let is_meant = |it: &&Item| {
            let mut keys = Vec::new();
            self.lookup.keys_of(it, name, &mut keys);
            it.span != item.span && keys.contains(&Key::In(tree.word(namespace), tree.word(name)))
        };
        let mut meant = tree.declarations(name).filter(is_meant).peekable();
        meant.peek().is_some() && !meant.any(|it| self.has_marked(it))
    }

    fn has_marked(&self, item: &Item) -> bool {
        self.is_live[self.tree.items.partition_point(|it| it.span.start < item.span.start)]
    }

    /// An empty one must stay for a `using namespace`, or to make its later parts inline.
    fn needs_namespace(&self, item: &Item) -> bool {
        let (tree, Some(name)) = (self.tree, item.name) else { return false };
        let is_inline = |it: &Item| tree.text(it.start) == "inline";
        let outer = |it: &Item| Some(tree.word(tree.items[it.parent?].name?));
        let mut alike = tree.declarations(name).filter(|it| outer(it) == outer(item));
        alike.next().is_some_and(|first| first.span == item.span)
            && (self.qualifiers.contains(&tree.word(name))
                || is_inline(item) && alike.any(|it| self.has_marked(it)))
    }
}

/// The classes that a specialisation, an overload or a member's definition is about. It is of no
/// use without them, however often its own name is mentioned.
fn subjects(tree: &Tree, item: &Item) -> Vec<usize> {
    let Some(name) = item.name else { return Vec::new() };
    let is_overload = item.scope == Scope::File
        && (tree.before(name) == "operator" || tree.declarations(name).len() >= MANY_OVERLOADS);
    let lists = [tree.pattern(item), item.parameters.filter(|_| is_overload)];
    let elements = lists.into_iter().flatten().flat_map(|it| tree.list(it));
    let is_class = |at: &usize| tree.declarations(*at).any(is_type);
    let subject = |element: Span| {
        let name =
            named_type(tree, element.clone()).filter(|_| tree.find(element, "=").is_none())?;
        // `ostream` stands for a `basic_ostream`.
        let alias =
            tree.declarations(name).find(|it| it.role == Role::Alias && it.scope == Scope::File);
        let aliased = || named_type(tree, alias?.value.clone()?);
        Some(name).filter(is_class).or_else(aliased)
    };
    elements.filter_map(subject).chain(tree.owner_named(item)).filter(is_class).collect()
}

fn is_type(item: &Item) -> bool {
    matches!(item.role, Role::Class | Role::Enum) && item.scope == Scope::File
}

/// The `list` of `const std::list<T> &` or of `list::iterator`. A trait's member may be any type.
fn named_type(tree: &Tree, span: Span) -> Option<usize> {
    let start = tree.outer(span).find(|at| tree.is_name(*at))?;
    let mut parts = tree.outer(start..tree.name_end(start)?).filter(|at| tree.is_name(*at));
    let first = parts
        .find(|at| tree.declarations(*at).next().is_none_or(|it| it.role != Role::Namespace))?;
    (!tree.opens(first + 1, "<") || tree.text(tree.after(first + 1)) != "::").then_some(first)
}
