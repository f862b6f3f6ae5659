//! Splits any bytes into tokens, and loses none of them.

use memchr::memmem;

use crate::brackets;
use crate::token::{Kind, Token, Word, kind_of_word};

/// Longest first.
const OPERATORS: [&str; 32] = [
    "<<<", "<<=", ">>=", "<=>", "->*", "...", "::", "->", ".*", "++", "--", "<<", "<=", ">=", "==",
    "!=", "&&", "||", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "##", "<%", "%>", ":>", "%:",
    "^^",
];
const LONGEST_RAW_DELIMITER: usize = 16;

/// Also gives what follows the last token.
pub fn lex(text: &[u8]) -> (Vec<Token>, Word) {
    let (mut tokens, mut at) = (Vec::<Token>::new(), 0);
    let (mut directive, mut starts_line) = (None, true);
    loop {
        let (length, breaks_line) = space_length(&text[at..], directive.is_some());
        let before = Word::of_bytes(&text[at..at + length]);
        at += length;
        let (rest, previous) = (&text[at..], tokens.last().map_or("", Token::text));
        let is_include = directive == tokens.len().checked_sub(2)
            && directive.is_some()
            && matches!(previous, "include" | "include_next" | "import" | "embed");
        let (size, kind) = match rest {
            [] | [b'\n', ..] if directive.take().is_some() => (rest.len().min(1), Kind::Close),
            [] => return (brackets::pair(tokens), before),
            [b'#', ..] if (starts_line || breaks_line) && directive.is_none() => {
                directive = Some(tokens.len());
                (1, Kind::Open)
            }
            [b'<', ..] if is_include => quoted(rest, b'>'),
            [b'<', b'<', b'<', ..] if previous == "operator" => (2, Kind::Mark),
            _ => token_length(rest),
        };
        starts_line = kind == Kind::Close;
        let word = Word::of_bytes(if starts_line { b"\n" } else { &rest[..size] });
        let is_spaced = length > 0 && rest.get(size).is_some_and(u8::is_ascii_whitespace);
        let kind = if kind == Kind::Name { kind_of_word(word.text()) } else { kind };
        tokens.push(Token { id: at as u64, word, kind, before: Some(before), is_spaced });
        at += size;
    }
}

/// Where a token that has not been moved starts in the text.
pub fn offset(token: &Token) -> usize {
    token.id as usize
}

/// Whether two tokens would read as something else with no space between them.
pub fn would_join(left: &Token, right: &Token) -> bool {
    let (a, b) = (left.text().as_bytes(), right.text().as_bytes());
    let (Some(&last), Some(&first)) = (a.last(), b.first()) else { return false };
    match (last, first) {
        (b'(' | b')' | b'[' | b']' | b'{' | b'}' | b',' | b';' | b'\n', _) => false,
        (_, b'(' | b')' | b'[' | b']' | b'{' | b'}' | b',' | b';' | b'\n') => false,
        (b'/', b'/' | b'*') => true,
        (b'.', b'.') if a.len() == 1 && b.len() > 1 => true,
        _ => token_length(&[a, b].concat()).0 > a.len(),
    }
}

/// The space and comments at the start, and whether they hold a line break. One ends a directive.
fn space_length(text: &[u8], in_directive: bool) -> (usize, bool) {
    let (mut at, mut breaks_line) = (0, false);
    loop {
        at += match &text[at..] {
            [b'\n', ..] if !in_directive => {
                breaks_line = true;
                1
            }
            [b' ' | b'\t' | b'\r' | 0x0b | 0x0c, ..] => 1,
            [b'\\', b'\n', ..] => 2,
            [b'\\', b'\r', b'\n', ..] => 3,
            [0xef, 0xbb, 0xbf, ..] if at == 0 => 3,
            rest @ [b'/', b'/', ..] => line_length(rest),
            [b'/', b'*', rest @ ..] => {
                memmem::find(rest, b"*/").map_or(rest.len(), |it| it + 2) + 2
            }
            _ => return (at, breaks_line),
        };
    }
}

/// Up to the first line break that no backslash undoes.
fn line_length(text: &[u8]) -> usize {
    let is_spliced = |end: usize| text[..end].ends_with(b"\\") || text[..end].ends_with(b"\\\r");
    memchr::memchr_iter(b'\n', text).find(|end| !is_spliced(*end)).unwrap_or(text.len())
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || byte >= 0x80
}

fn name_length(text: &[u8]) -> usize {
    let is_escape = |at: usize| matches!(text[at..], [b'\\', b'u' | b'U', ..]);
    (0..text.len()).take_while(|at| is_name_byte(text[*at]) || is_escape(*at)).count()
}

/// `text` is not empty. A `>` is always a token of its own, until `brackets` knows what it closes.
fn token_length(text: &[u8]) -> (usize, Kind) {
    if matches!(text, [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]) {
        let goes_on = |at: &usize| match text[*at] {
            b'+' | b'-' => b"eEpP".contains(&text[at - 1]),
            b'\'' => text.get(at + 1).is_some_and(u8::is_ascii_alphanumeric),
            byte => is_name_byte(byte) || byte == b'.',
        };
        return (1 + (1..text.len()).take_while(goes_on).count(), Kind::Literal);
    }
    let (name, rest) = text.split_at(name_length(text));
    let is_prefix = |it: &[u8]| matches!(it, b"" | b"L" | b"u" | b"U" | b"u8");
    let literal = match rest {
        [b'"', ..] if name.strip_suffix(b"R").is_some_and(is_prefix) => raw_string(rest),
        [quote @ (b'"' | b'\''), ..] if is_prefix(name) => Some(quoted(rest, *quote)),
        _ => None,
    };
    match literal {
        Some((length, kind)) => (name.len() + length + name_length(&rest[length..]), kind),
        None if !name.is_empty() => (name.len(), Kind::Name),
        None if text.get(1).is_none_or(|it| !it.is_ascii_punctuation()) => (1, Kind::Mark),
        None => {
            let operator = OPERATORS.iter().find(|it| text.starts_with(it.as_bytes()));
            (operator.map_or(1, |it| it.len()), Kind::Mark)
        }
    }
}

fn quoted(text: &[u8], close: u8) -> (usize, Kind) {
    let mut at = 1;
    loop {
        at += match &text[at..] {
            [] | [b'\n', ..] | [b'\r', b'\n', ..] => return (at, Kind::Unclosed),
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'\\', _, ..] => 2,
            [byte, ..] if *byte == close => return (at + 1, Kind::Literal),
            _ => 1,
        };
    }
}

fn raw_string(text: &[u8]) -> Option<(usize, Kind)> {
    let open = text.iter().take(LONGEST_RAW_DELIMITER + 2).position(|it| *it == b'(')?;
    let end = [b")", &text[1..open], b"\""].concat();
    Some(match memmem::find(&text[open..], &end) {
        Some(at) => (open + at + end.len(), Kind::Literal),
        None => (text.len(), Kind::Unclosed),
    })
}
