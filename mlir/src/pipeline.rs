//! Pass pipelines as `--pass-pipeline` spells them, and as a crash reproducer holds them.

use std::fmt;

use crate::scan::{group_end, items, list, string_end};

/// Deeper than any tool nests them.
const MOST_ANCHORS: usize = 64;

/// `builtin.module(cse,func.func(canonicalize{top-down=true}))`, as its passes in their order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pipeline {
    /// The operation that it runs on.
    pub root: String,
    pub passes: Vec<Pass>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pass {
    /// The operations below the root that it is nested in, the outermost first.
    pub anchors: Vec<String>,
    pub name: String,
    /// Each as `name=value`, or a bare name.
    pub options: Vec<String>,
}

/// What `--run-reproducer` takes from a file's `mlir_reproducer` resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reproducer {
    pub pipeline: String,
    pub verifies_each: bool,
}

impl Pipeline {
    pub fn parse(text: &str) -> Option<Self> {
        let (root, rest) = text.trim().split_once('(')?;
        let mut passes = Vec::new();
        add_passes(rest.strip_suffix(')')?, &mut Vec::new(), &mut passes)?;
        is_name(root.trim()).then(|| Self { root: root.trim().into(), passes })
    }

    /// The same with only these of its passes.
    pub fn keeping(&self, places: impl IntoIterator<Item = usize>) -> Self {
        let passes = places.into_iter().map(|at| self.passes[at].clone()).collect();
        Self { root: self.root.clone(), passes }
    }
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || "-_.$".contains(it))
}

fn add_passes(text: &str, anchors: &mut Vec<String>, passes: &mut Vec<Pass>) -> Option<()> {
    for item in items(text, 0..text.len()).into_iter().map(|at| &text[at]) {
        let (name, rest) = item.split_at(item.find(['(', '{']).unwrap_or(item.len()));
        let name = Some(name.trim()).filter(|it| is_name(it))?.to_owned();
        if let Some(nested) = rest.strip_prefix('(').filter(|_| anchors.len() < MOST_ANCHORS) {
            anchors.push(name);
            add_passes(nested.strip_suffix(')')?, anchors, passes)?;
            anchors.pop();
        } else {
            let options =
                if rest.is_empty() { "" } else { rest.strip_prefix('{')?.strip_suffix('}')? };
            passes.push(Pass { anchors: anchors.clone(), name, options: split_options(options)? });
        }
    }
    Some(())
}

/// Blanks part them, except in braces and quotes.
fn split_options(text: &str) -> Option<Vec<String>> {
    let (bytes, mut options, mut start, mut at) = (text.as_bytes(), Vec::new(), 0, 0);
    while start < text.len() {
        at = match bytes.get(at) {
            Some(b'"' | b'{') => group_end(bytes, at)?,
            Some(b'\'') => at + 2 + text[at + 1..].find('\'')?,
            Some(byte) if !byte.is_ascii_whitespace() => at + 1,
            _ => {
                options.extend((at > start).then(|| text[start..at].to_owned()));
                start = at + 1;
                start
            }
        };
    }
    Some(options)
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}(", self.root)?;
        let mut open: &[String] = &[];
        for (at, pass) in self.passes.iter().enumerate() {
            let shared = open.iter().zip(&pass.anchors).take_while(|(a, b)| a == b).count();
            write!(f, "{}{}", ")".repeat(open.len() - shared), if at > 0 { "," } else { "" })?;
            pass.anchors[shared..].iter().try_for_each(|anchor| write!(f, "{anchor}("))?;
            f.write_str(&pass.name)?;
            if !pass.options.is_empty() {
                write!(f, "{{{}}}", pass.options.join(" "))?;
            }
            open = &pass.anchors;
        }
        f.write_str(&")".repeat(open.len() + 1))
    }
}

impl Reproducer {
    pub const KEY: &str = "mlir_reproducer";

    /// Takes a file in any form of text. `None` unless the resource is spelled as MLIR prints it,
    /// and only once, since MLIR might otherwise run another pipeline than we see.
    pub fn in_file(file: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(file);
        let (_, entry) = text.split_once(Self::KEY).filter(|it| !it.1.contains(Self::KEY))?;
        let entry = entry.strip_prefix(':')?.trim_start();
        let entry = &entry[..group_end(entry.as_bytes(), 0).filter(|_| entry.starts_with('{'))?];
        let (mut pipeline, mut verifies_each) = (None, true);
        for item in list(entry, "{", "}")? {
            match item.split_once(':').map(|(key, value)| (key, value.trim_start()))? {
                ("pipeline", value) if pipeline.is_none() && value.starts_with('"') => {
                    string_end(value.as_bytes(), 0).filter(|end| *end == value.len())?;
                    pipeline = Some(unescaped(&value[1..value.len() - 1]));
                }
                ("verify_each", value @ ("true" | "false")) => verifies_each = value == "true",
                ("disable_threading", "true" | "false") => {}
                _ => return None,
            }
        }
        Some(Self { pipeline: pipeline?, verifies_each })
    }
}

fn unescaped(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while let [first, after @ ..] = rest {
        let code = || u8::from_str_radix(str::from_utf8(after.get(..2)?).ok()?, 16).ok();
        let (byte, length) = match rest {
            [b'\\', ..] if let Some(code) = code() => (code, 3),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', other, ..] => (*other, 2),
            _ => (*first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_part_of_a_pipeline_keeps_its_nesting() {
        let text = "builtin.module(a{x=1,2 p={b,c{y=1 z}} q='r s'},gpu.module(any(b),c),d)";
        let pipeline = Pipeline::parse(&text.replace(",gpu", ",\n  gpu")).unwrap();
        assert_eq!(pipeline.to_string(), text);
        assert_eq!(pipeline.passes[0].options, ["x=1,2", "p={b,c{y=1 z}}", "q='r s'"]);
        assert_eq!(pipeline.keeping([1, 3]).to_string(), "builtin.module(gpu.module(any(b)),d)");
        assert_eq!(pipeline.keeping([]).to_string(), "builtin.module()");
        assert_eq!(Pipeline::parse("cse,builtin.module(a"), None);
    }

    #[test]
    fn a_reproducer_gives_its_pipeline() {
        let file = br#"{-# external_resources: { mlir_reproducer: {
            pipeline: "any(a{b=\22c\22})", disable_threading: true, verify_each: false } } #-}"#;
        let pipeline = "any(a{b=\"c\"})".into();
        let expected = Reproducer { pipeline, verifies_each: false };
        assert_eq!(Reproducer::in_file(file), Some(expected));
        let twice = b"mlir_reproducer: { pipeline: \"any(a)\", pipeline: \"any(b)\" }";
        assert_eq!(Reproducer::in_file(twice), None);
    }
}
