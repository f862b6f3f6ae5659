//! Splices a statement's text, and mends the lists in it.

use std::sync::Arc;

use bytes::Bytes;

use crate::lexer::{Kind, Token, tokens};
use crate::text::{Splices, splice};
use crate::{Instruction, Span, parse};

/// Replaces an instruction by its spliced text, keeping its identity.
pub(super) fn rewrite(instruction: &mut Arc<Instruction>, splices: Splices) {
    if splices.is_empty() {
        return;
    }
    let mut new = parse::instruction(&spliced(&instruction.text, splices), instruction.id);
    if new.result.is_none() && new.has_value() {
        new.result = instruction.result;
    }
    *instruction = Arc::new(new);
}

/// Splices `text`, and mends the lists that lost an element.
pub(super) fn spliced(text: &[u8], splices: Splices) -> Bytes {
    let removes = splices.iter().any(|(_, replacement)| replacement.is_empty());
    let text = splice(text, splices);
    if removes { without_stray_commas(&text) } else { text }
}

fn without_stray_commas(text: &Bytes) -> Bytes {
    let tokens: Vec<Token> = tokens(text).collect();
    let mut strays = Splices::new();
    let mut before = None::<Token>;
    // For each open bracket, whether a space follows it, as in `{ i8 1 }`.
    let mut padded = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let next = tokens.get(index + 1);
        let next_start = next.map_or(token.span.end, |next| next.span.start);
        let follows_opener = before.is_some_and(|before| before.kind.opens());
        let ends_list = next.is_none_or(|next| next.kind == Kind::Comma || next.kind.closes());
        if token.kind == Kind::Comma && (follows_opener || ends_list) {
            let pads = next.is_some_and(|it| it.kind.closes()) && padded.last() == Some(&true);
            strays.push((
                Span::new(token.span.start, next_start),
                if pads { " ".into() } else { Bytes::new() },
            ));
            continue;
        }
        if token.kind.opens() {
            padded.push(next_start > token.span.end);
        } else if token.kind.closes() {
            padded.pop();
        }
        // A call that lost its last bundle must lose the brackets too.
        let is_empty = token.kind == Kind::OpenSquare
            && (tokens[index + 1..].iter().find(|it| it.kind != Kind::Comma))
                .is_some_and(|it| it.kind == Kind::CloseSquare);
        let after_call =
            before.filter(|it| matches!(it.kind, Kind::CloseParen | Kind::AttributeGroup));
        if let Some(call) = after_call.filter(|_| is_empty)
            && let Some(close) = tokens[index..].iter().find(|it| it.kind == Kind::CloseSquare)
        {
            strays.push((Span::new(call.span.end, close.span.end), Bytes::new()));
        }
        before = Some(*token);
    }
    if strays.is_empty() { text.clone() } else { splice(text, strays) }
}
