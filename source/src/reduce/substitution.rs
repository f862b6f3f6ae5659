//! Copies a definition to a use, with arguments in the place of its parameters.

use crate::edit::Piece;
use crate::token::Word;
use crate::tree::{Item, Span, Tree};

#[derive(Default)]
pub(super) struct Bindings(Vec<Binding>);

struct Binding {
    parameter: Word,
    argument: Span,
    is_pack: bool,
}

impl Bindings {
    /// Binds the parameters in the brackets at `parameters` to the arguments in those at `arguments`.
    pub fn bind(mut self, tree: &Tree, parameters: usize, arguments: usize) -> Self {
        let (given, end) = (tree.list(arguments), tree.partner(arguments));
        for (at, parameter) in tree.list(parameters).into_iter().enumerate() {
            let is_pack = tree.find(parameter.clone(), "...").is_some();
            let (name, default) = tree.parameter(parameter);
            let rest = given.get(at).map_or(end, |it| it.start)..end;
            let argument = if is_pack { Some(rest) } else { given.get(at).cloned().or(default) };
            if let Some((name, argument)) = name.zip(argument) {
                self.0.push(Binding { parameter: tree.word(name), argument, is_pack });
            }
        }
        self
    }

    /// Binds what `template` is declared over, for the use whose name is at `used`.
    pub fn bind_template(mut self, tree: &Tree, template: &Item, used: usize) -> Self {
        let Some(parameters) = template.template.filter(|_| tree.opens(used + 1, "<")) else {
            return self;
        };
        let Some(pattern) = tree.pattern(template) else {
            return self.bind(tree, parameters, used + 1);
        };
        let own = tree.list(parameters).into_iter().filter_map(|it| tree.parameter(it).0);
        self.deduce(tree, &Vec::from_iter(own.map(|it| tree.word(it))), pattern, used + 1);
        self
    }

    /// Matches `X<T *, Y<U>>` against `X<int *, Y<char>>`, as far as they are spelled alike.
    fn deduce(&mut self, tree: &Tree, own: &[Word], pattern: usize, arguments: usize) {
        let mut lists = vec![(pattern, arguments)];
        while let Some((pattern, arguments)) = lists.pop() {
            for (wanted, given) in tree.list(pattern).into_iter().zip(tree.list(arguments)) {
                let name = tree.outer(wanted.clone()).find(|at| own.contains(&tree.word(*at)));
                let nested = tree.find(wanted.clone(), "<").zip(tree.find(given.clone(), "<"));
                let Some(name) = name.filter(|_| nested.is_none()) else {
                    lists.extend(nested);
                    continue;
                };
                let is_pack = tree.text(name + 1) == "...";
                let is_suffix =
                    |by: &usize| tree.text(wanted.end - by) == tree.text(given.end - by);
                let suffix =
                    (1..(wanted.end - name).min(given.len())).take_while(is_suffix).count();
                let end = if is_pack { tree.partner(arguments) } else { given.end - suffix };
                self.0.push(Binding {
                    parameter: tree.word(name),
                    argument: given.start..end,
                    is_pack,
                });
            }
        }
    }

    pub fn copy(&self, tree: &Tree, span: Span) -> Vec<Piece> {
        let (mut pieces, mut from) = (Vec::new(), span.start);
        for at in span.clone().filter(|at| !matches!(tree.before(*at), "::" | "." | "->")) {
            if let Some(bound) = self.0.iter().find(|it| it.parameter == tree.word(at)) {
                let is_expanded = bound.is_pack && tree.text(at + 1) == "...";
                let is_empty = bound.argument.is_empty() && tree.before(at) == ",";
                // `typename T::type` takes an argument that has a `typename` of its own.
                let is_doubled =
                    tree.before(at) == "typename" && tree.text(bound.argument.start) == "typename";
                let end = at - usize::from(is_empty || is_doubled);
                pieces.extend([from..end.max(from), bound.argument.clone()].map(Piece::Copy));
                from = (at + 1 + usize::from(is_expanded)).min(span.end);
            }
        }
        pieces.push(Piece::Copy(from..span.end));
        pieces
    }
}
