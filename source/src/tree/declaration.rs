//! Finds the end and the parts of one declaration, or of a statement that may be one.

use super::{Item, Role, Scope, Span, Tree};
use crate::token::Kind;

/// Reads the item at the start of `span`.
pub fn read(tree: &Tree, span: Span, scope: Scope) -> Item {
    let mut item = Item { span: span.clone(), start: span.start, scope, ..Item::default() };
    while tree.text(item.start) == "template" && tree.opens(item.start + 1, "<") {
        item.template = Some(item.start + 1);
        item.start = tree.after(item.start + 1);
        if tree.text(item.start) == "requires" {
            item.start = tree.constraint_end(item.start + 1);
        }
    }
    item.start = item.start.min(span.end);
    let mut reader = Reader { tree, item, end: span.end, is_named: false, is_alias: false };
    let mut at = reader.item.start;
    while at < reader.end {
        at = reader.step(at);
    }
    reader.finish()
}

struct Reader<'a> {
    tree: &'a Tree,
    item: Item,
    end: usize,
    /// The declarator that is being read has had its name.
    is_named: bool,
    is_alias: bool,
}

impl Reader<'_> {
    /// Takes in the token at this place, and gives the next place to look at.
    fn step(&mut self, at: usize) -> usize {
        let (tree, has_value) = (self.tree, self.item.value.is_some());
        match tree.text(at) {
            ";" => {
                self.name_declarator(at);
                self.end_value(at);
                self.end = at + 1;
            }
            "{" | "}" if tree.kind(at) == Kind::Mark => self.end = at + 1,
            "," if self.item.colon.is_none() || self.item.body.is_some() => {
                self.name_declarator(at);
                self.end_value(at);
                self.is_named = false;
            }
            "=" => {
                self.name_declarator(at);
                self.item.value.get_or_insert(at + 1..usize::MAX);
            }
            "[" if tree.text(at + 1) != "[" => self.name_declarator(at),
            "{" => return self.brace(at),
            _ if has_value => {}
            "return" | "co_return" | "co_yield" | "throw" | "goto" if at == self.item.start => {
                self.is_named = true;
                self.item.value = Some(at + 1..usize::MAX);
            }
            "typedef" => self.is_alias = true,
            "using" if tree.text(at + 1) == "namespace" => {
                self.is_named = true;
                return at + 2;
            }
            "using" => self.is_alias = true,
            "namespace" => {
                (self.item.role, self.is_named) = (Role::Namespace, true);
                self.item.name = tree.is_name(at + 1).then_some(at + 1);
            }
            "class" | "struct" | "union" | "enum" if !self.is_named => return self.class_head(at),
            "requires" => return tree.constraint_end(at + 1),
            "operator" if !self.is_named => return self.operator(at),
            ":" if self.item.parameters.is_some() => self.item.colon = Some(at),
            ":" => self.name_declarator(at),
            "(" if !self.is_named => self.parenthesis(at),
            _ => {}
        }
        tree.after(at)
    }

    fn end_value(&mut self, at: usize) {
        self.item.value.iter_mut().for_each(|it| it.end = it.end.min(at));
    }

    /// The declarator ends before this place.
    fn name_declarator(&mut self, end: usize) {
        if !std::mem::replace(&mut self.is_named, true) {
            self.name(self.tree.declared_name(self.item.start..end));
        }
    }

    fn name(&mut self, name: Option<usize>) {
        match (self.item.role, self.item.name) {
            (Role::Statement, None) if name.is_some() => {
                (self.item.role, self.item.name) = (Role::Variable, name);
            }
            _ => self.item.other_names.extend(name.filter(|it| Some(*it) != self.item.name)),
        }
    }

    fn parenthesis(&mut self, at: usize) {
        let (tree, is_first) = (self.tree, self.item.role == Role::Statement);
        if tree.takes_operand(at.wrapping_sub(1)) {
            return;
        }
        if let Some(name) = tree.name_in_parentheses(at) {
            self.is_named = true;
            return self.name(Some(name));
        }
        let name = if tree.before(at) == ">" { tree.previous(at) } else { at }.wrapping_sub(1);
        if !tree.is_name(name) || name < self.item.start {
            return;
        }
        self.is_named = true;
        // Inside a function it is a call, or a variable with its constructor's arguments.
        if matches!(self.item.scope, Scope::Block | Scope::Branch) {
            return self.name(tree.declared_name(self.item.start..at));
        }
        self.name(Some(name));
        if is_first {
            (self.item.role, self.item.parameters) = (Role::Function, Some(at));
        }
    }

    /// The operator itself stands for the name.
    fn operator(&mut self, at: usize) -> usize {
        let tree = self.tree;
        let rest = tree.outer(tree.after(at + 1).min(self.end)..self.end);
        let stop = { rest }.find(|it| matches!(tree.text(*it), "(" | ";"));
        let Some(open) = stop.filter(|_| at + 1 < self.end) else { return at + 1 };
        self.is_named = true;
        (self.item.role, self.item.name) = (Role::Function, Some(at + 1));
        self.item.parameters = tree.opens(open, "(").then_some(open);
        open
    }

    fn class_head(&mut self, key: usize) -> usize {
        let (tree, is_enum) = (self.tree, self.tree.text(key) == "enum");
        let start = key + 1 + usize::from(matches!(tree.text(key + 1), "class" | "struct"));
        let start = tree.past_attributes(start);
        let end = tree.name_end(start).unwrap_or(start);
        let name = tree.outer(start..end).filter(|at| tree.is_name(*at)).last();
        let next = end + usize::from(tree.text(end) == "final");
        if !matches!(tree.text(next), "{" | ":" | ";") || self.item.role != Role::Statement {
            return end;
        }
        (self.item.role, self.item.name) = (if is_enum { Role::Enum } else { Role::Class }, name);
        let stop = tree.outer(next..self.end).find(|at| matches!(tree.text(*at), "{" | ";"));
        let Some(body) = stop.filter(|at| tree.opens(*at, "{")) else {
            self.is_named = true;
            return next;
        };
        self.item.colon = (tree.text(next) == ":").then_some(next);
        self.item.body = Some(body);
        if is_enum {
            let names = tree.list(body).into_iter().map(|it| it.start);
            self.item.other_names.extend(names.filter(|it| tree.is_name(*it)));
        }
        tree.after(body)
    }

    fn brace(&mut self, at: usize) -> usize {
        let (tree, item) = (self.tree, &mut self.item);
        let mut end = tree.after(at);
        let follows_name = tree.is_name(at.wrapping_sub(1)) || tree.before(at) == ">";
        let is_linkage = tree.text(at.wrapping_sub(2)) == "extern" || tree.before(at) == "export";
        let is_body = match item.role {
            _ if item.value.is_some() => false,
            Role::Namespace => true,
            Role::Function => item.colon.is_none() || !follows_name,
            // A macro that stands for a loop, or a function after a brace that is missing.
            _ => is_linkage || tree.before(at) == ")" && !is_operator(tree, end),
        };
        if !is_body {
            self.name_declarator(at);
            return end;
        }
        while tree.text(end) == "catch" {
            end = tree.past(tree.past(end + 1, "("), "{");
        }
        if is_linkage {
            item.role = Role::Namespace;
        }
        (item.body, self.end) = (Some(at), end.min(self.end));
        end
    }

    fn finish(mut self) -> Item {
        self.end_value(self.end);
        let (tree, mut item) = (self.tree, self.item);
        item.span.end = self.end;
        item.value = item.value.filter(|it| !it.is_empty());
        if item.role == Role::Namespace && item.value.is_some() {
            item.role = Role::Alias;
        }
        if self.is_alias && matches!(item.role, Role::Variable | Role::Function) {
            (item.role, item.parameters) = (Role::Alias, None);
            let typedef = tree.find(item.start..item.span.end, "typedef");
            if let Some((typedef, name)) = typedef.zip(item.name) {
                let is_simple = tree.text(tree.past_attributes(name + 1)) == ";";
                item.value = (is_simple && typedef + 1 < name).then_some(typedef + 1..name);
            }
        }
        item
    }
}

fn is_operator(tree: &Tree, at: usize) -> bool {
    tree.kind(at) == Kind::Mark && at < tree.tokens.len() || tree.opens(at, "(")
}
