//! Splits a file into items, and those into the items inside them.

use super::{Item, Role, Scope, Span, Tree, declaration};
use crate::token::Kind;

/// What lies deeper is left to the reducers that need only brackets. clang allows 256 levels.
const DEEPEST: usize = 300;

pub fn read(tree: &Tree) -> Vec<Item> {
    let mut reader = Reader { tree, items: Vec::new(), open: Vec::new() };
    reader.sequence(tree.all(), Scope::File);
    reader.items
}

struct Reader<'a> {
    tree: &'a Tree,
    items: Vec<Item>,
    open: Vec<usize>,
}

impl Reader<'_> {
    fn sequence(&mut self, mut span: Span, scope: Scope) {
        while !span.is_empty() {
            span.start = self.item(span.clone(), scope);
        }
    }

    /// Reads the item at the start of `span`, and gives its end.
    fn item(&mut self, span: Span, scope: Scope) -> usize {
        if span.is_empty() || self.open.len() >= DEEPEST {
            return span.end;
        }
        let (tree, index, at) = (self.tree, self.items.len(), span.start);
        let parent = self.open.last().copied();
        self.items.push(Item::default());
        self.open.push(index);
        let plain = |role, end| Item { span: at..end, role, start: at, ..Item::default() };
        let in_code = matches!(scope, Scope::Block | Scope::Branch);
        let mut item = match tree.text(at) {
            "#" if tree.opens(at, "#") => plain(Role::Directive, tree.after(at)),
            "public" | "private" | "protected" | "default" if tree.text(at + 1) == ":" => {
                plain(Role::Label, at + 2)
            }
            _ if in_code && tree.is_name(at) && tree.text(at + 1) == ":" => {
                plain(Role::Label, at + 2)
            }
            "case" => plain(Role::Label, tree.find(span.clone(), ":").unwrap_or(at) + 1),
            "{" if tree.opens(at, "{") => {
                self.sequence(tree.inside(at), Scope::Block);
                Item { body: Some(at), ..plain(Role::Statement, tree.after(at)) }
            }
            "if" | "for" | "while" | "switch" | "do" | "try" => {
                plain(Role::Statement, self.control(span.clone()))
            }
            _ => {
                let item = declaration::read(tree, span.clone(), scope);
                self.contents(&item);
                item
            }
        };
        item.span.end = item.span.end.clamp(at + 1, span.end);
        let end = item.span.end;
        self.open.pop();
        self.items[index] = Item { parent, scope, next: self.items.len(), ..item };
        end
    }

    fn control(&mut self, span: Span) -> usize {
        let (tree, first) = (self.tree, self.tree.text(span.start));
        let mut end = self.branch(span.clone());
        while end < span.end && first == "try" && tree.text(end) == "catch" {
            end = self.branch(end..span.end);
        }
        match (first, tree.text(end)) {
            _ if end >= span.end => end,
            ("if", "else") => self.item(end + 1..span.end, Scope::Branch),
            ("do", "while") => tree.find(end..span.end, ";").unwrap_or(end) + 1,
            _ => end,
        }
    }

    /// A keyword, its condition if it has one, and the statement under it.
    fn branch(&mut self, span: Span) -> usize {
        let (tree, mut at) = (self.tree, span.start + 1);
        if tree.text(span.start) != "do" {
            while matches!(tree.text(at), "constexpr" | "consteval" | "!" | "co_await") {
                at += 1;
            }
            at = tree.past(at, "(").min(span.end);
            self.blocks(span.start..at);
        }
        self.item(at..span.end, Scope::Branch)
    }

    fn contents(&mut self, item: &Item) {
        let Some(body) = item.body else { return self.blocks(item.span.clone()) };
        self.blocks(item.span.start..body);
        match item.role {
            Role::Namespace => self.sequence(self.tree.inside(body), Scope::File),
            Role::Class => self.sequence(self.tree.inside(body), Scope::Class),
            Role::Enum => {}
            _ => self.sequence(self.tree.inside(body), Scope::Block),
        }
        self.blocks(self.tree.after(body)..item.span.end);
    }

    /// The bodies of lambdas, of `requires` and of statement expressions.
    fn blocks(&mut self, span: Span) {
        let (tree, mut at) = (self.tree, span.start);
        let is_statement = |at: usize| {
            tree.text(at) == ";"
                || tree.kind(at) == Kind::Keyword
                    && matches!(tree.text(at), "if" | "for" | "while" | "switch" | "try")
        };
        while at < span.end {
            if tree.opens(at, "{") && tree.outer(tree.inside(at)).any(is_statement) {
                self.sequence(tree.inside(at), Scope::Block);
                at = tree.partner(at);
            }
            at += 1;
        }
    }
}
