//! Small random changes to IR.

use ir::lexer::{Kind, tokens};

const EXTREMES: [&str; 12] = [
    "0",
    "1",
    "-1",
    "63",
    "65",
    "129",
    "1024",
    "65536",
    "4294967296",
    "9223372036854775807",
    "undef",
    "poison",
];

/// A token is replaced by one of its kind, so that much of the result still parses.
pub fn mutate(text: &str, donor: &str, random: &mut fastrand::Rng) -> Option<String> {
    let token = random.choice(Vec::from_iter(tokens(text.as_bytes())))?;
    let (start, end) = (token.span.start as usize, token.span.end as usize);
    let alike =
        |text: &str| Vec::from_iter(tokens(text.as_bytes()).filter(|it| it.kind == token.kind));
    let source = if random.bool() { text } else { donor };
    let new = match random.u8(..8) {
        0 => String::new(),
        1 => format!("\n{}\n", random.choice(Vec::from_iter(source.lines()))?),
        2..5 if token.kind == Kind::Integer => random.choice(EXTREMES)?.into(),
        2 if text[start..].starts_with('i') => format!("i{}", random.choice(EXTREMES)?),
        _ => str::from_utf8(random.choice(alike(source))?.span.of(source.as_bytes())).ok()?.into(),
    };
    Some([text.get(..start)?, &new, text.get(end..)?].concat())
}
