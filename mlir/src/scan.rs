//! Finds where strings, brackets and the items of a list end, whatever they hold.

use std::ops::Range;

/// `at` is the opening quote.
pub(crate) fn string_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += 1 + bytes.get(at + 1..)?.iter().position(|it| matches!(it, b'"' | b'\\'))?;
        if bytes[at] == b'"' {
            return Some(at + 1);
        }
        at += 1;
    }
}

/// The end of what begins at `at`: a string, brackets with their contents, `->`, or else one byte.
pub(crate) fn group_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    let mut open = Vec::new();
    loop {
        at = match bytes.get(at..)? {
            [] => return None,
            [b'"', ..] => string_end(bytes, at)?,
            [b'-', b'>', ..] | [b'<', b'=', ..] => at + 2,
            [byte, ..] => {
                match byte {
                    b'(' | b'[' | b'{' | b'<' => open.push(*byte),
                    // In an integer set's `(d0 >= 0)` it closes nothing.
                    b'>' => _ = open.pop_if(|it| *it == b'<'),
                    b')' | b']' | b'}' => while open.pop() == Some(b'<') {},
                    _ => {}
                }
                at + 1
            }
        };
        if open.is_empty() {
            return Some(at);
        }
    }
}

/// The items between the commas of `text[within]`, without blanks around them.
pub(crate) fn items(text: &str, within: Range<usize>) -> Vec<Range<usize>> {
    let bytes = &text.as_bytes()[..within.end];
    let (mut found, mut start, mut at) = (Vec::new(), within.start, within.start);
    while start < within.end {
        if at < within.end && bytes[at] != b',' {
            at = group_end(bytes, at).unwrap_or(within.end);
            continue;
        }
        let item = text[start..at].trim_ascii_start();
        let first = at - item.len();
        found.extend((!item.is_empty()).then(|| first..first + item.trim_ascii_end().len()));
        (start, at) = (at + 1, at + 1);
    }
    found
}

/// The items of a text that is one list, between `open` and `close`.
pub(crate) fn list<'a>(text: &'a str, open: &str, close: &str) -> Option<Vec<&'a str>> {
    let inner = text.strip_prefix(open)?.strip_suffix(close)?;
    Some(items(inner, 0..inner.len()).into_iter().map(|at| &inner[at]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrows_comparisons_and_strings_close_nothing() {
        let parts =
            ["affine_map<(d0) -> (d0)>", "affine_set<(d0) : (d0 >= 0, d0 <= 1)>", r#""],\"""#];
        assert_eq!(list(&format!("[{}]", parts.join(" , ")), "[", "]").unwrap(), parts);
        assert_eq!(group_end(b"<(>", 0), None);
    }
}
