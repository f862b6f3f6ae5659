//! Prints tokens: as they came, or else much as clang-format would.

use crate::brackets::partners;
use crate::lex::would_join;
use crate::token::{Kind, Token, Word};

/// Deeper code is indented no further, so that the text grows no faster than the tokens.
const DEEPEST: usize = 16;

/// Before C++11, `>>` closes no templates: that takes `joins_angles`.
pub fn print(tokens: &[Token], joins_angles: bool, out: &mut Vec<u8>) {
    let mut printer =
        Printer { tokens, partners: partners(tokens), open: Vec::new(), depth: 0, joins_angles };
    let mut in_directive = false;
    for (at, token) in tokens.iter().enumerate() {
        let previous = at.checked_sub(1).map(|it| &tokens[it]);
        let ends_block = token.kind == Kind::Close && printer.open.pop() == Some(true);
        printer.depth -= usize::from(ends_block);
        let starts_directive = token.kind == Kind::Open && token.text() == "#";
        let is_unclosed = previous.is_some_and(|it| it.kind == Kind::Unclosed);
        let kept = token.before.map(Word::text);
        if (starts_directive || is_unclosed && !in_directive)
            && kept.is_none_or(|it| !it.contains('\n'))
            && out.last().is_some_and(|it| *it != b'\n')
        {
            out.push(b'\n');
        }
        match (kept, previous) {
            (Some(""), Some(previous)) if would_join(previous, token) => out.push(b' '),
            (Some(_), _) => token.before.iter().for_each(|it| it.write(out)),
            (None, None) => {}
            _ if starts_directive || token.text() == "\n" => {}
            _ if !in_directive
                && (ends_block || out.ends_with(b"\n") || printer.starts_line(at)) =>
            {
                out.extend((!out.ends_with(b"\n")).then_some(b'\n'));
                let is_label = matches!(token.text(), "public" | "private" | "protected" | "case");
                let depth = printer.depth.saturating_sub(usize::from(is_label));
                out.extend(std::iter::repeat_n(b' ', 2 * depth.min(DEEPEST)));
            }
            (None, Some(previous)) => {
                out.extend((printer.has_space(at) || would_join(previous, token)).then_some(b' '));
            }
        }
        token.word.write(out);
        in_directive = starts_directive || in_directive && token.text() != "\n";
        if token.kind == Kind::Open {
            let is_block = !in_directive && printer.is_block(at);
            printer.open.push(is_block);
            printer.depth += usize::from(is_block);
        }
    }
}

struct Printer<'a> {
    tokens: &'a [Token],
    partners: Vec<usize>,
    /// For each open bracket, whether its contents have lines of their own.
    open: Vec<bool>,
    depth: usize,
    joins_angles: bool,
}

impl Printer<'_> {
    fn text(&self, at: usize) -> &'static str {
        self.tokens.get(at).map_or("", Token::text)
    }

    fn is_block(&self, open: usize) -> bool {
        let is_list = self.text(open + 1) == "{"
            || matches!(self.text(open.wrapping_sub(1)), "=" | "{" | "," | "(" | "return");
        self.text(open) == "{"
            && match self.text(self.partners[open].wrapping_sub(1)) {
                ";" | "\n" | ":" => true,
                "}" => !is_list,
                _ => false,
            }
    }

    fn starts_line(&self, at: usize) -> bool {
        let (previous, token) = (&self.tokens[at - 1], &self.tokens[at]);
        self.open.last() != Some(&false)
            && token.kind != Kind::Close
            && match previous.text() {
                ";" | "{" => true,
                ":" => matches!(self.text(at.wrapping_sub(2)), "public" | "private" | "protected"),
                "}" => match token.kind {
                    Kind::Name => !matches!(self.text(at + 1), ";" | "," | "["),
                    Kind::Mark => matches!(token.text(), "~" | "::"),
                    Kind::Open => token.text() == "[",
                    _ => !matches!(token.text(), "else" | "catch"),
                },
                _ => false,
            }
    }

    fn has_space(&self, at: usize) -> bool {
        let (left, right) = (&self.tokens[at - 1], &self.tokens[at]);
        let is_operand = matches!(left.kind, Kind::Name | Kind::Close | Kind::Literal);
        let follows_operand =
            at >= 2 && matches!(self.tokens[at - 2].kind, Kind::Name | Kind::Close | Kind::Literal);
        match (left.text(), right.text()) {
            (">", ">") => {
                !(self.joins_angles && left.kind == Kind::Close && right.kind == left.kind)
            }
            // Joined, they are `>>=`.
            (">", ">=") => true,
            ("<", "::") => true,
            _ if left.kind == Kind::Open || right.kind == Kind::Close => false,
            (_, "," | ";") => false,
            (_, "(") if self.text(at.wrapping_sub(2)) == "operator" => false,
            (_, "...") if left.kind == Kind::Mark => left.is_spaced,
            ("," | ";" | "=", _) => true,
            ("operator", _) => !matches!(right.kind, Kind::Mark | Kind::Open),
            ("->", _) => left.is_spaced,
            (_, "->") => right.is_spaced,
            ("::" | "." | "~" | "!" | "<<<", _) | (_, "." | "<<<" | ">>>") => false,
            ("*" | "&" | "&&" | "++" | "--", _) => left.is_spaced,
            ("-" | "+", _) => left.is_spaced || follows_operand,
            ("...", "(") | (">>>", _) => false,
            (_, "...") => false,
            (_, "++" | "--") => !is_operand,
            (_, "::") => !is_operand,
            (_, ":") => right.is_spaced,
            (_, "<") if right.kind == Kind::Open => left.text() == "template",
            (_, "{") => self.is_block(at) || left.kind != Kind::Name || self.text(at + 1) == "}",
            (_, "[") if self.text(at + 1) == "[" => true,
            (word, "(" | "[") => {
                left.kind == Kind::Mark
                    || matches!(word, "if" | "for" | "while" | "switch" | "catch" | "return")
                    || matches!(word, "requires" | "constexpr" | "else" | "case")
                    || left.kind == Kind::Type && matches!(self.text(at + 1), "*" | "&")
            }
            _ => true,
        }
    }
}

/// Leaves all space to the layout, but for a directive's: `#define F (x)` is not `#define F(x)`.
pub fn forget(tokens: &mut [Token]) {
    let (mut in_directive, [none, one]) = (false, ["", " "].map(Word::new));
    for token in tokens {
        in_directive &= token.text() != "\n";
        let kept = token.before.filter(|_| in_directive);
        token.before = kept.map(|it| if it == none { none } else { one });
        in_directive |= token.kind == Kind::Open && token.text() == "#";
    }
}
