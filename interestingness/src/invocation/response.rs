//! Response files: `@path` stands for the words in that file.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::Tool;

/// A file that cannot be read, or that names itself, stays as it is for the tool to complain of.
pub(super) fn expand(tool: Tool, folder: &Path, words: Vec<OsString>) -> Vec<OsString> {
    let mut expanded = Vec::new();
    expand_into(&mut expanded, tool, folder, words, &mut Vec::new());
    expanded
}

fn expand_into(
    expanded: &mut Vec<OsString>,
    tool: Tool,
    folder: &Path,
    words: Vec<OsString>,
    open: &mut Vec<PathBuf>,
) {
    for word in words {
        let path = word.as_bytes().strip_prefix(b"@").map(|it| folder.join(OsStr::from_bytes(it)));
        let path = path.and_then(|it| it.canonicalize().ok());
        let path = path.filter(|it| it.is_file() && !open.contains(it));
        let Some((text, path)) = path.and_then(|it| Some((std::fs::read(&it).ok()?, it))) else {
            expanded.push(word);
            continue;
        };
        if tool == Tool::Rustc {
            // One argument on each line, and no nesting.
            expanded.extend(String::from_utf8_lossy(&text).lines().map(OsString::from));
        } else if let Some(text) = without_byte_order_mark(text) {
            open.push(path);
            expand_into(expanded, tool, folder, gnu_words(&text), open);
            open.pop();
        } else {
            expanded.push(word);
        }
    }
}

/// LLVM turns UTF-16, which Windows tools write, into UTF-8. `None` if that is malformed.
fn without_byte_order_mark(text: Vec<u8>) -> Option<Vec<u8>> {
    let (unit, rest): (fn([u8; 2]) -> u16, _) = match &text[..] {
        [0xff, 0xfe, rest @ ..] => (u16::from_le_bytes, rest),
        [0xfe, 0xff, rest @ ..] => (u16::from_be_bytes, rest),
        [0xef, 0xbb, 0xbf, rest @ ..] => return Some(rest.to_vec()),
        _ => return Some(text),
    };
    let (pairs, []) = rest.as_chunks() else { return None };
    let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
    String::from_utf16(&units).ok().map(String::into_bytes)
}

/// LLVM's rule is not the shell's: a backslash escapes in both kinds of quotes, and `#` is a letter.
fn gnu_words(text: &[u8]) -> Vec<OsString> {
    let mut bytes = text.iter().copied();
    let (mut words, mut word, mut quote) = (Vec::new(), Vec::new(), None);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => word.push(bytes.next().unwrap_or(byte)),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ if quote.is_none() && byte.is_ascii_whitespace() => {
                words.push(std::mem::take(&mut word));
            }
            _ => word.push(byte),
        }
    }
    words.into_iter().chain([word]).filter(|it| !it.is_empty()).map(OsString::from_vec).collect()
}
