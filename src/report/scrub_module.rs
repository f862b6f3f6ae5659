//! Scrubs IR and MIR text, and keeps it valid.

use bstr::ByteSlice;
use interestingness::Format;
use ir::lexer::{Kind, tokens};

use super::Scrubber;

/// What comes before a string that is one path.
const FILE_FIELDS: [&[u8]; 4] =
    [b"source_filename", b"filename:", b"splitDebugFilename:", b"includePath:"];
const FOLDER_FIELDS: [&[u8]; 2] = [b"directory:", b"sysroot:"];
/// Before a whole source file, a command line, or the value of a macro.
const BLANKED_FIELDS: [&[u8]; 4] = [b"source:", b"flags:", b"value:", b"configMacros:"];
const TARGET_FIELDS: [&[u8]; 2] = [b"triple", b"datalayout"];

#[derive(Clone, Copy, PartialEq)]
pub enum Lengths {
    Shortest,
    /// For a bug that depends on where things lie in memory.
    Kept,
}

impl Scrubber {
    /// Text in any of the languages that we reduce.
    pub fn file(&self, text: &[u8], format: Format, lengths: Lengths) -> Vec<u8> {
        match format {
            Format::Text | Format::Bitcode | Format::Mir => self.module(text, lengths),
            Format::Source(_) => self.bytes(text),
            Format::Mlir | Format::MlirBytecode => {
                self.attachment(&String::from_utf8_lossy(text)).into_bytes()
            }
        }
    }

    /// IR also loses its comments, which may say anything.
    pub fn module(&self, text: &[u8], lengths: Lengths) -> Vec<u8> {
        if Format::detect(text) == Format::Mir {
            return self.mir(text, lengths);
        }
        let (mut result, mut end, mut field) = (Vec::with_capacity(text.len()), 0, &b""[..]);
        let (command_lines, mut line_start) = (command_lines(text), &b""[..]);
        for token in tokens(text) {
            push_gap(&mut result, &text[end..token.span.start as usize]);
            end = token.span.end as usize;
            let spelling = token.span.of(text);
            if result.last().is_none_or(|it| *it == b'\n') {
                line_start = spelling;
            }
            let is_name = matches!(token.kind, Kind::Local | Kind::Global | Kind::Comdat)
                || token.kind == Kind::Label && result.last().is_none_or(|it| *it == b'\n');
            let quotes = memchr::memchr(b'"', spelling).zip(memchr::memrchr(b'"', spelling));
            match quotes.filter(|(open, close)| open < close) {
                _ if spelling.starts_with(b"@llvm.") => result.extend(spelling),
                Some((open, close)) => {
                    // Names must stay distinct, and an array's type says how long it is.
                    let is_fixed = is_name || field == b"c" || spelling.starts_with(b"c");
                    let lengths = if is_fixed { Lengths::Kept } else { lengths };
                    let field = match field {
                        _ if is_name => &[][..],
                        _ if command_lines.contains(&line_start) => b"flags:",
                        _ if spelling.starts_with(b"c") => b"c",
                        field => field,
                    };
                    result.extend(&spelling[..=open]);
                    result.extend(self.string(&spelling[open + 1..close], field, lengths));
                    result.extend(&spelling[close..]);
                }
                None if is_name => result.extend(self.without_names(spelling)),
                None => result.extend(spelling),
            }
            field = if spelling == b"=" { field } else { spelling };
        }
        result.push(b'\n');
        result
    }

    fn string(&self, escaped: &[u8], field: &[u8], lengths: Lengths) -> Vec<u8> {
        let old = unescape(escaped);
        let mut new = match field {
            _ if TARGET_FIELDS.contains(&field) || old.is_empty() => return escaped.to_vec(),
            _ if FILE_FIELDS.contains(&field) => self.path(&old),
            _ if FOLDER_FIELDS.contains(&field) => b".".to_vec(),
            _ if BLANKED_FIELDS.contains(&field) => b" ".to_vec(),
            b"c" => self.data(&self.bytes(&self.settings.hide(&old, true))),
            b"" => self.bytes(&old),
            _ => self.bytes(&self.settings.hide(&old, true)),
        };
        if new == old {
            return escaped.to_vec();
        }
        if lengths == Lengths::Kept {
            new.truncate(old.len());
            new.splice(..0, vec![b'x'; old.len() - new.len()]);
        }
        escape(&new)
    }

    /// MIR is YAML around a module, in which each line is indented.
    fn mir(&self, text: &[u8], lengths: Lengths) -> Vec<u8> {
        let mut lines = text.split_inclusive(|&byte| byte == b'\n').peekable();
        let mut result = Vec::new();
        while let Some(line) = lines.next() {
            if !line.starts_with(b"#") {
                result.extend(self.bytes(line));
            }
            if line.trim_ascii_end() == b"--- |" {
                let is_inside = |line: &&[u8]| line.first().is_some_and(u8::is_ascii_whitespace);
                let module: Vec<&[u8]> = std::iter::from_fn(|| lines.next_if(is_inside)).collect();
                result.extend(b"  ");
                result.extend(self.module(&module.concat(), lengths));
            }
        }
        result
    }
}

/// The items in which clang records its own command.
fn command_lines(text: &[u8]) -> Vec<&[u8]> {
    let list = text.lines().find_map(|it| it.trim_ascii().strip_prefix(b"!llvm.commandline"));
    let nodes = list.unwrap_or_default().split(|it| b" ,{}".contains(it));
    nodes.filter(|it| it.len() > 1).chain([&b"@llvm.cmdline"[..]]).collect()
}

/// Keeps the indentation and up to one blank line of what lies between two tokens.
fn push_gap(result: &mut Vec<u8>, gap: &[u8]) {
    if result.is_empty() {
        return;
    }
    let lines: Vec<&[u8]> = gap.split(|&byte| byte == b'\n').collect();
    if let [_, between @ .., _] = &lines[..] {
        let has_blank = between.iter().any(|line| line.trim_ascii().is_empty());
        result.extend(if has_blank { &b"\n\n"[..] } else { b"\n" });
    }
    let last = lines.last().copied().unwrap_or_default();
    result.extend(if last.trim_ascii().is_empty() { last } else { b" " });
}

fn unescape(mut text: &[u8]) -> Vec<u8> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16).map(|digit| digit as u8);
    let mut bytes = Vec::with_capacity(text.len());
    loop {
        let (byte, rest) = match text {
            [] => return bytes,
            [b'\\', b'\\', rest @ ..] => (b'\\', rest),
            [b'\\', high, low, rest @ ..]
                if let Some((high, low)) = digit(high).zip(digit(low)) =>
            {
                (high << 4 | low, rest)
            }
            [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
        text = rest;
    }
}

fn escape(bytes: &[u8]) -> Vec<u8> {
    let spell = |&byte: &u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => vec![byte],
        _ => format!("\\{byte:02X}").into_bytes(),
    };
    bytes.iter().flat_map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::super::scrub::tests::scrubber;
    use super::*;

    fn scrubbed(text: &str) -> String {
        String::from_utf8(scrubber().module(text.as_bytes(), Lengths::Shortest)).unwrap()
    }

    #[test]
    fn strings_names_and_comments_are_scrubbed() {
        let text = r#"; ModuleID = '/home/jdoe/a.c'
source_filename = "/srv/caf\C3\A9 bar/a.c"

; RUN: false
@jdoe_s = constant [15 x i8] c"/home/jdoe/a.c\00" ; jdoe
define void @"f(/srv/x/a.c)"() {
jdoe:
  br label %jdoe
}
!0 = !DIFile(filename: "my dir\\a.c", directory: "/srv", source: "int a;")
!1 = !{!"clang -I/net/my home/inc", !"1/2"}
"#;
        let expected = r#"source_filename = "a.c"

@xxxx_s = constant [15 x i8] c"xxxxxxxxxxxa.c\00"
define void @"xxxxxxxf(a.c)"() {
xxxx:
  br label %xxxx
}
!0 = !DIFile(filename: "a.c", directory: ".", source: " ")
!1 = !{!"clang -Iinc", !"1/2"}
"#;
        assert_eq!(scrubbed(text), expected);
        assert_eq!(scrubbed(&text.replace('\n', "\r\n")), expected);
        assert_eq!(scrubbed(expected), expected);
    }

    #[test]
    fn the_module_inside_mir_stays_indented() {
        let text = "# by jdoe\n--- |\n  ; x\n  source_filename = \"/a/b.c\"\n  declare void @jdoe()\n\
                    ...\n---\nname: jdoe\n";
        let expected =
            "--- |\n  source_filename = \"b.c\"\n  declare void @xxxx()\n...\n---\nname: xxxx\n";
        assert_eq!(scrubbed(text), expected);
    }
}
