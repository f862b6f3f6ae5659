//! Removes a template's parameter, together with its argument wherever the template is named.
//!
//! `template <class T> struct S { T x; }; S<char> s;` becomes `struct S { char x; }; S s;`.

use reducers::{Stage, Tactic};

use super::{SourceReducer, last_first};
use crate::edit::{Piece, Splice};
use crate::tree::{Item, Role, Span, Tree};
use crate::{Edit, Unit};

pub(super) const REDUCER: SourceReducer = SourceReducer {
    name: "template-parameters",
    about: "remove template parameters with their arguments, and make a template a plain declaration",
    stage: Stage::Details,
    tactics: &[Tactic::Apart(removed)],
};

/// How many of the arguments that it is given are tried in the place of a parameter.
const MOST_ARGUMENTS: usize = 2;

fn removed(unit: &Unit) -> Vec<Edit> {
    let (tree, mut edits) = (unit.tree(), Vec::new());
    for (item, name) in tree.named() {
        let Some(open) = item.template else { continue };
        let is_primary = |it: &&Item| {
            it.template.is_some() && tree.pattern(it).is_none() && it.role == item.role
        };
        // A class is declared again, but a function is overloaded.
        let mut family = vec![item];
        if item.role == Role::Class && is_primary(&item) {
            family = tree.declarations(name).filter(is_primary).collect();
        }
        if family[0].span != item.span {
            continue;
        }
        let is_use = |at: &usize| tree.opens(*at, "<") && is_primary(&item) && tree.is_name(name);
        let uses = Vec::from_iter(tree.mentions(name).iter().map(|at| at + 1).filter(is_use));
        for (index, parameter) in tree.list(open).into_iter().enumerate() {
            let removal = Removal { tree, family: &family, uses: &uses, index, parameter };
            edits.extend(removal.stand_ins().iter().map(|it| removal.edit(it)));
        }
    }
    last_first(edits)
}

struct Removal<'a> {
    tree: &'a Tree,
    family: &'a [&'a Item],
    /// The `<` of each list of arguments.
    uses: &'a [usize],
    index: usize,
    parameter: Span,
}

impl Removal<'_> {
    fn is_pack(&self) -> bool {
        self.tree.find(self.parameter.clone(), "...").is_some()
    }

    /// The name of the parameter in one declaration, and where that uses it.
    fn mentions(&self, item: &Item, index: usize) -> Vec<usize> {
        let tree = self.tree;
        let parameter = item.template.and_then(|it| tree.list(it).into_iter().nth(index));
        let name = parameter.and_then(|it| tree.parameter(it).0);
        let all = name.map_or(&[][..], |it| tree.mentions_in(it, &item.span));
        all.iter().copied().filter(|at| Some(*at) != name).collect()
    }

    /// What may take the parameter's place, where it is used.
    fn stand_ins(&self) -> Vec<Piece> {
        let (tree, first) = (self.tree, self.tree.text(self.parameter.start));
        let is_type = matches!(first, "class" | "typename") || tree.is_name(self.parameter.start);
        let mut pieces = vec![Piece::word(if is_type { "int" } else { "0" })];
        if self.family.iter().any(|it| !self.mentions(it, self.index).is_empty()) {
            let outside = self
                .uses
                .iter()
                .rev()
                .filter(|at| self.family.iter().all(|it| !it.span.contains(at)));
            let given = outside.filter_map(|it| tree.list(*it).into_iter().nth(self.index));
            let default = tree.parameter(self.parameter.clone()).1;
            pieces.extend(given.take(MOST_ARGUMENTS).chain(default).map(Piece::Copy));
            pieces.extend((!is_type).then(|| Piece::word("1")));
        }
        pieces
    }

    fn edit(&self, stand_in: &Piece) -> Edit {
        let (tree, mut splices) = (self.tree, Vec::new());
        let is_only = self.family[0].template.is_some_and(|it| tree.list(it).len() == 1);
        for item in self.family {
            splices.extend(self.without_parameter(item, self.index));
            for at in self.mentions(item, self.index) {
                let expansion = self.is_pack().then(|| expansion(tree, at)).flatten();
                splices.push(Splice::replace(at..at + 1, [stand_in.clone()]));
                splices.extend(expansion.map(|it| Splice::remove(it..it + 1)));
            }
        }
        for &open in self.uses {
            let count = if self.is_pack() { usize::MAX } else { 1 };
            let arguments = tree.list(open).into_iter().skip(self.index).take(count);
            let going = if is_only { vec![tree.group(open)] } else { arguments.collect() };
            splices.extend(self.undeduced(open, &going));
            splices.extend(going.into_iter().map(if is_only {
                Splice::remove
            } else {
                Splice::remove_element
            }));
            if is_only && tree.before(open - 1) == "template" {
                splices.push(Splice::remove(open - 2..open - 1));
            }
        }
        tree.edit(splices)
    }

    fn without_parameter(&self, item: &Item, index: usize) -> Option<Splice> {
        let (open, tree) = (item.template?, self.tree);
        match &tree.list(open)[..] {
            [_] if tree.pattern(item).is_some() && item.role == Role::Class => {
                Some(Splice::remove(tree.inside(open)))
            }
            [_] => Some(Splice::remove(open - 1..item.start)),
            several => several.get(index).cloned().map(Splice::remove_element),
        }
    }

    /// A specialisation loses the parameters that only the arguments which are `going` named.
    fn undeduced(&self, open: usize, going: &[Span]) -> Vec<Splice> {
        let (tree, mut splices) = (self.tree, Vec::new());
        let Some(item) = tree.declarations(open - 1).find(|it| tree.pattern(it) == Some(open))
        else {
            return splices;
        };
        for index in 0..item.template.map_or(0, |it| tree.list(it).len()) {
            let mentions = self.mentions(item, index);
            if mentions.iter().all(|at| going.iter().any(|it| it.contains(at))) {
                splices.extend(self.without_parameter(item, index));
            }
        }
        splices
    }
}

/// The `...` that expands the pack which is named here.
fn expansion(tree: &Tree, name: usize) -> Option<usize> {
    let mut outwards = std::iter::successors(Some(name + 1), |at| Some(tree.after(*at)));
    let stop = outwards.find(|at| matches!(tree.text(*at), "..." | ";" | "}" | ""));
    stop.filter(|at| tree.text(*at) == "...")
}
