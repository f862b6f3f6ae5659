//! Which declarations a name may stand for. It errs towards too many, as it knows no types.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::token::{Kind, Word};
use crate::tree::{Item, Role, Tree};

const ORDERINGS: &str = "strong_ordering weak_ordering partial_ordering";
const COMPARISONS: [&str; 5] = ["less", "equal", "equivalent", "greater", "unordered"];
const COROUTINES: &str = "coroutine_traits coroutine_handle promise_type from_address address \
    get_return_object initial_suspend final_suspend unhandled_exception return_void return_value \
    yield_value await_transform await_ready await_suspend await_resume";
const LAUNCHES: &str = "cudaConfigureCall __cudaPushCallConfiguration cudaLaunchKernel \
    hipConfigureCall __hipPushCallConfiguration hipLaunchKernel";
/// What the compiler looks up unasked, where it meets a token.
const IMPLIED: [(&str, &str); 10] = [
    ("{", "initializer_list"),
    ("for", "begin end != == ++ *"),
    ("!=", "=="),
    ("< > <= >=", "<=>"),
    ("<=>", ORDERINGS),
    ("co_await co_yield co_return", COROUTINES),
    ("typeid", "type_info"),
    ("new __builtin_operator_new __builtin_operator_delete", "new delete align_val_t"),
    ("__builtin_source_location", "source_location __impl"),
    ("<<<", LAUNCHES),
];
const BINDINGS: [&str; 3] = ["tuple_size", "tuple_element", "get"];

/// A mention gives keys, and a declaration answers to keys.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    /// In the classes or namespaces of the first name. The global one has the empty name.
    In(Word, Word),
    /// In any class.
    Member(Word),
    /// A function outside classes, which its arguments' namespaces may bring.
    Call(Word),
    Anywhere(Word),
    /// Something of this name is needed.
    Needed(Word),
    /// A class or an enumeration of this name is needed.
    Type(Word),
}

/// A class or a namespace that code is in.
#[derive(Clone, Copy)]
pub struct Home {
    name: Word,
    is_class: bool,
    may_inherit: bool,
}

pub struct Lookup<'a> {
    tree: &'a Tree,
    global: Word,
    /// Whether each is only another name for one.
    namespaces: FxHashMap<Word, bool>,
    /// Where the contents of a namespace can also be seen, as it is inline or has a `using`.
    seen_from: FxHashMap<Word, Vec<Word>>,
    members: FxHashSet<(Word, Word)>,
    implied: FxHashMap<Word, Vec<Word>>,
}

impl<'a> Lookup<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        let words = |list: &str| Vec::from_iter(list.split_whitespace().map(Word::new));
        let implied = IMPLIED.iter().flat_map(|(tokens, names)| {
            words(tokens).into_iter().map(move |it| (it, words(names)))
        });
        let (namespaces, seen_from, members) = Default::default();
        let (global, implied) = (Word::new(""), implied.collect());
        let mut lookup = Self { tree, global, namespaces, seen_from, members, implied };
        for item in tree.items.iter().filter(|it| it.role == Role::Namespace) {
            lookup.namespaces.extend(own_names(tree, item).map(|it| (it, false)));
        }
        tree.items.iter().for_each(|item| lookup.learn(item));
        lookup
    }

    fn learn(&mut self, item: &Item) {
        let (tree, first) = (self.tree, self.tree.text(item.start));
        let is_directive = first == "using" && tree.text(item.start + 1) == "namespace";
        let opened = match item.name {
            _ if is_directive => Some(item.span.end.saturating_sub(2)),
            Some(name) if first == "inline" && item.role == Role::Namespace => Some(name),
            Some(name) if first == "namespace" && item.role == Role::Alias => {
                self.namespaces.insert(tree.word(name), true);
                None
            }
            _ => None,
        };
        if let Some(opened) = opened {
            let homes = self.homes(item).into_iter().skip(usize::from(!is_directive));
            let outer = { homes }.find(|it| !it.is_class).map_or(self.global, |it| it.name);
            self.seen_from.entry(tree.word(opened)).or_default().push(outer);
        }
        let owner = tree.owner(item).and_then(|it| it.name).map(|it| tree.word(it));
        if let Some((owner, name)) = owner.zip(item.name.map(|it| tree.word(it)))
            && owner != name
            && !tree.has_specifier(item, "friend")
            && !tree.has_specifier(item, "operator")
            && !tree.is_import(item)
        {
            self.members.insert((owner, name));
        }
    }

    /// What the code of `item` is in, from the inside out.
    pub fn homes(&self, item: &Item) -> Vec<Home> {
        let (tree, mut homes) = (self.tree, Vec::new());
        let namespace = |name| Home { name, is_class: false, may_inherit: false };
        for item in std::iter::successors(Some(item), |it| Some(&tree.items[it.parent?])) {
            match (item.role, item.name) {
                (Role::Namespace, _) => homes.extend(own_names(tree, item).map(namespace)),
                (Role::Class, name) => {
                    let name = name.map_or(self.global, |it| tree.word(it));
                    homes.push(Home { name, is_class: true, may_inherit: item.colon.is_some() });
                }
                _ => {}
            }
            let qualifiers =
                std::iter::successors(tree.owner_named(item), |it| tree.qualifier(*it));
            homes.extend(qualifiers.map(|it| self.home_named(tree.word(it))));
        }
        homes.push(namespace(self.global));
        homes
    }

    fn home_named(&self, name: Word) -> Home {
        let is_class = !self.namespaces.contains_key(&name);
        Home { name, is_class, may_inherit: is_class }
    }

    /// The keys that the name at this place in `item` answers to.
    pub fn keys_of(&self, item: &Item, name: usize, keys: &mut Vec<Key>) {
        let (tree, word) = (self.tree, self.tree.word(name));
        keys.push(Key::Anywhere(word));
        if tree.has_specifier(item, "friend") {
            return keys.extend([Key::Needed(word), Key::Call(word)]);
        }
        let is_own = usize::from(item.role == Role::Class);
        let homes = self.homes(item);
        let home = homes[is_own.min(homes.len() - 1)];
        keys.push(Key::In(home.name, word));
        if home.is_class {
            // What an anonymous union holds is in the scope around it.
            let outer = homes.get(is_own + 1).filter(|_| home.name == self.global);
            return keys.extend(
                outer.map(|it| Key::In(it.name, word)).into_iter().chain([Key::Member(word)]),
            );
        }
        keys.extend(
            (item.role != Role::Class && item.role != Role::Variable).then_some(Key::Call(word)),
        );
        let mut at = keys.iter().rposition(|it| matches!(it, Key::In(..))).unwrap_or(0);
        while let Some(key) = keys.get(at) {
            let outer = if let Key::In(home, _) = key { self.seen_from.get(home) } else { None };
            for key in outer.into_iter().flatten().map(|it| Key::In(*it, word)) {
                if !keys.contains(&key) {
                    keys.push(key);
                }
            }
            at += 1;
        }
    }

    /// The keys that the token at this place gives, in code that is in `homes`.
    pub fn mentioned(&self, at: usize, homes: &[Home], give: &mut impl FnMut(Key)) {
        let (tree, word) = (self.tree, self.tree.word(at));
        let is_angle = tree.kind(at) != Kind::Mark && matches!(word.text(), "<" | ">");
        if is_angle || tree.kind(at) == Kind::Literal {
            return;
        }
        self.implied.get(&word).into_iter().flatten().for_each(|it| give(Key::Anywhere(*it)));
        if !tree.is_name(at) {
            let declarator = at + 1 + usize::from(matches!(tree.text(at + 1), "&" | "&&"));
            if word.text() == "auto" && tree.text(declarator) == "[" {
                BINDINGS.iter().for_each(|it| give(Key::Anywhere(Word::new(it))));
            }
            if word.text() == "<=>" {
                COMPARISONS.iter().for_each(|it| give(Key::Member(Word::new(it))));
            }
            return give(Key::Anywhere(word));
        }
        let before = tree.before(at - usize::from(tree.before(at) == "template"));
        match (before, tree.qualifier(at).map(|it| tree.word(it))) {
            (_, Some(outer)) => give(match self.namespaces.get(&outer) {
                Some(true) => Key::Anywhere(word),
                Some(false) => Key::In(outer, word),
                None => Key::Member(word),
            }),
            ("::", None) => give(Key::In(self.global, word)),
            (".", _) => give(Key::Member(word)),
            _ => {
                // After `->` comes a member, or else a function's result.
                if before == "->" {
                    give(Key::Member(word));
                }
                for home in homes {
                    give(Key::In(home.name, word));
                    if home.is_class && self.members.contains(&(home.name, word)) {
                        return;
                    } else if home.may_inherit {
                        give(Key::Member(word));
                    }
                }
                if before != "->" && tree.opens(tree.past(at + 1, "<"), "(") {
                    give(Key::Call(word));
                }
            }
        }
    }
}

/// The `b` and the `a` of `namespace a::b`.
fn own_names(tree: &Tree, namespace: &Item) -> impl Iterator<Item = Word> {
    let head = namespace.start..namespace.body.unwrap_or(namespace.start);
    let names = Vec::from_iter(tree.outer(head).filter(|at| tree.is_name(*at)));
    names.into_iter().rev().map(|at| tree.word(at))
}
