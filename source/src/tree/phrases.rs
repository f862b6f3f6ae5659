//! The small pieces of grammar that can be told from tokens alone.

use super::{Item, Role, Span, Tree};
use crate::token::Kind;

impl Tree {
    /// Whether the parentheses after this word are its own, and no function's.
    pub fn takes_operand(&self, at: usize) -> bool {
        match self.kind(at) {
            Kind::Keyword => true,
            Kind::Specifier => {
                self.is_attribute(at) || matches!(self.text(at), "noexcept" | "explicit")
            }
            _ => false,
        }
    }

    fn is_attribute(&self, at: usize) -> bool {
        let word = self.text(at).trim_matches('_');
        matches!(word, "attribute" | "declspec" | "alignas" | "Alignas" | "asm")
            && self.opens(at + 1, "(")
    }

    pub fn attribute_end(&self, at: usize) -> Option<usize> {
        match self.opens(at, "[") && self.opens(at + 1, "[") {
            true => Some(self.after(at)),
            false => (!self.is_name(at) && self.is_attribute(at)).then(|| self.after(at + 1)),
        }
    }

    pub fn past_attributes(&self, at: usize) -> usize {
        std::iter::successors(Some(at), |it| self.attribute_end(*it)).last().unwrap_or(at)
    }

    /// Past one part of a name, such as `vector<int>` or `decltype(x)`.
    fn component_end(&self, at: usize) -> Option<usize> {
        let at = at + usize::from(self.text(at) == "template" && self.before(at) == "::");
        match self.kind(at) {
            Kind::Name => Some(self.past(at + 1, "<")),
            Kind::Keyword if matches!(self.text(at).trim_matches('_'), "decltype" | "typeof") => {
                self.opens(at + 1, "(").then(|| self.after(at + 1))
            }
            _ => None,
        }
    }

    /// Past a whole name, such as `typename a::b<int>::c`, if one starts here.
    pub fn name_end(&self, start: usize) -> Option<usize> {
        let at = start + usize::from(self.text(start) == "typename");
        let first = self.component_end(at + usize::from(self.text(at) == "::"));
        let next = |end: &usize| self.component_end(end + 1).filter(|_| self.text(*end) == "::");
        std::iter::successors(first, next).last()
    }

    /// The part before the `::` that precedes this place.
    pub fn qualifier(&self, at: usize) -> Option<usize> {
        let at = at - usize::from(self.before(at) == "template");
        let last = self.previous(at.checked_sub(1).filter(|it| self.text(*it) == "::")?);
        let first = last.checked_sub(usize::from(self.kind(last) == Kind::Open))?;
        (first < at && self.component_end(first) == Some(at - 1)).then_some(first)
    }

    /// Where the whole name starts, of which this is a part.
    pub fn name_start(&self, part: usize) -> usize {
        let first = std::iter::successors(Some(part), |it| self.qualifier(*it)).last();
        let first = first.unwrap_or(part);
        let first = first - usize::from(self.before(first) == "::");
        first - usize::from(self.before(first) == "typename")
    }

    /// Each whole name in the file, also those in the arguments of another.
    pub fn names(&self) -> impl Iterator<Item = Span> {
        let starts = self.all().filter(|at| self.before(*at) != "template");
        starts
            .filter(|at| self.component_end(*at).is_some() && self.qualifier(*at).is_none())
            .filter_map(|at| Some(self.name_start(at)..self.name_end(at)?))
    }

    /// Past what follows a `requires`.
    pub fn constraint_end(&self, mut at: usize) -> usize {
        loop {
            at = match self.text(at) {
                "requires" => self.past(self.past(at + 1, "("), "{"),
                "true" | "false" => at + 1,
                _ if self.kind(at) == Kind::Literal => at + 1,
                // A trait such as `__is_enum(T)` is a primary expression too.
                trait_ if trait_.starts_with("__") && self.opens(at + 1, "(") => self.after(at + 1),
                _ => self.name_end(at).unwrap_or_else(|| self.past(at, "(")),
            };
            if !matches!(self.text(at), "&&" | "||") {
                return at;
            }
            at += 1;
        }
    }

    /// The name at the end of `span`, if a type or `using` comes before it.
    pub fn declared_name(&self, span: Span) -> Option<usize> {
        let mut last = self.previous(span.end);
        while self.kind(last) == Kind::Open && last > span.start {
            last = match self.text(last) {
                "(" if self.is_attribute(last - 1) => self.previous(last - 1),
                "<" | "[" => self.previous(last),
                _ => return None,
            };
        }
        if !self.is_name(last) || !span.contains(&last) {
            return None;
        }
        let first = self.name_start(last) + usize::from(self.before(last) == "typename");
        let before = first.checked_sub(1).filter(|it| *it >= span.start)?;
        let follows_type = match self.kind(before) {
            Kind::Name | Kind::Type | Kind::Close => true,
            Kind::Specifier => before > span.start,
            Kind::Keyword => matches!(self.text(before), "using" | "concept"),
            _ => matches!(self.text(before), "*" | "&" | "&&" | "," | "...") && before > span.start,
        };
        follows_type.then_some(last)
    }

    /// The `p` of `(*p)(int)` or `(C::*p)[2]`.
    pub fn name_in_parentheses(&self, open: usize) -> Option<usize> {
        let first = self.name_end(open + 1).filter(|it| self.text(*it) == "::");
        let is_pointer = matches!(self.text(first.unwrap_or(open) + 1), "*" | "&" | "&&" | "^");
        let names = self.outer(self.inside(open)).filter(|at| self.is_name(*at));
        (is_pointer && matches!(self.text(self.after(open)), "(" | "[")).then(|| names.last())?
    }

    /// The name and the default of a parameter, of a function or of a template.
    pub fn parameter(&self, span: Span) -> (Option<usize>, Option<Span>) {
        let equals = self.find(span.clone(), "=");
        let head = span.start..equals.unwrap_or(span.end);
        let last = head.end.wrapping_sub(1);
        let is_type = self.is_name(last) && matches!(self.before(last), "class" | "typename");
        let nested = self.find(head.clone(), "(").and_then(|it| self.name_in_parentheses(it));
        let name = is_type.then_some(last).or(nested).or_else(|| self.declared_name(head));
        (name, equals.map(|it| it + 1..span.end).filter(|it| !it.is_empty()))
    }

    /// The `<` after the name of a specialisation.
    pub fn pattern(&self, item: &Item) -> Option<usize> {
        item.name.map(|it| it + 1).filter(|it| self.opens(*it, "<"))
    }

    /// A class's bases, or a constructor's initialisers.
    pub fn after_colon(&self, item: &Item) -> Vec<Span> {
        item.colon.zip(item.body).map_or(Vec::new(), |(colon, body)| self.elements(colon + 1..body))
    }

    /// The class in whose body it is.
    pub fn owner(&self, item: &Item) -> Option<&Item> {
        item.parent.map(|it| &self.items[it]).filter(|it| it.role == Role::Class)
    }

    /// Whether it is a `using A::b;`.
    pub fn is_import(&self, item: &Item) -> bool {
        self.text(item.start) == "using" && item.name.is_some() && item.value.is_none()
    }

    /// The `A` of `void A::f()`.
    pub fn owner_named(&self, item: &Item) -> Option<usize> {
        let name = item.name.filter(|_| item.role != Role::Alias)?;
        self.qualifier(name - usize::from(matches!(self.before(name), "operator" | "~")))
    }

    /// Whether this word is among those before its name.
    pub fn has_specifier(&self, item: &Item, word: &str) -> bool {
        self.find(item.start..item.name.unwrap_or(item.start), word).is_some()
    }

    /// Past an operand with its calls, subscripts and members, if one starts here.
    pub fn operand_end(&self, start: usize) -> Option<usize> {
        let mut at = match self.kind(start) {
            Kind::Literal => start + 1,
            Kind::Open if matches!(self.text(start), "(" | "{" | "[") => self.after(start),
            Kind::Keyword if self.text(start).ends_with("_cast") => self.past(start + 1, "<"),
            _ if self.text(start) == "sizeof" && self.text(start + 1) == "..." => start + 2,
            _ if matches!(self.text(start), "this" | "true" | "false" | "nullptr") => start + 1,
            _ if matches!(self.text(start), "sizeof" | "alignof" | "noexcept" | "typeid") => {
                start + 1
            }
            _ => self.name_end(start)?,
        };
        loop {
            at = match self.text(at) {
                "(" | "[" | "{" if self.kind(at) == Kind::Open => self.after(at),
                "." | "->" => {
                    let member = at + 1 + usize::from(self.text(at + 1) == "template");
                    self.name_end(member).unwrap_or(member)
                }
                _ => return Some(at),
            };
        }
    }
}
