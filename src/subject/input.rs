//! The user's file.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use interestingness::Format;
use ir::Bytes;

/// The largest input, in bytes.
const LARGEST: u64 = 1 << 30;

#[derive(Clone, Debug)]
pub struct Input {
    pub path: PathBuf,
    /// Without a byte order mark. Bitcode stays bitcode.
    pub bytes: Bytes,
    pub format: Format,
}

/// How a module's text spells pointer types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pointers {
    Typed,
    Opaque,
}

impl Input {
    /// Reads a file, or stdin for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let file = File::open(if path == "-" { Path::new("/dev/stdin") } else { path })?;
            let too_large = "it is over the limit of 1 GiB; take a part with llvm-extract";
            let size = file.metadata()?.len();
            ensure!(size <= LARGEST, too_large);
            let mut bytes = Vec::new();
            bytes.try_reserve_exact(size as usize)?;
            ensure!(file.take(LARGEST + 1).read_to_end(&mut bytes)? as u64 <= LARGEST, too_large);
            if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
                bail!("it is UTF-16, which LLVM does not read; save it as UTF-8");
            }
            Ok(Self::new(path, bytes))
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn new(path: impl Into<PathBuf>, bytes: impl Into<Bytes>) -> Self {
        const BOM: &[u8] = b"\xef\xbb\xbf";
        let bytes: Bytes = bytes.into();
        let bytes = bytes.slice_ref(bytes.strip_prefix(BOM).unwrap_or(&bytes));
        Self { path: path.into(), format: Format::detect(&bytes), bytes }
    }

    /// Goes by the first pointer type outside comments and strings.
    pub(super) fn pointers(&self) -> Option<Pointers> {
        if self.format != Format::Text {
            return None;
        }
        let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"%@!$._-:".contains(byte);
        let mut rest = &self.bytes[..];
        loop {
            let through = |end: u8| rest[1..].iter().position(|&byte| byte == end).map(|at| at + 2);
            let length = match rest {
                [] => return None,
                [b'/', b'*', ..] => rest.windows(2).position(|pair| pair == b"*/")? + 2,
                [b'*', ..] => return Some(Pointers::Typed),
                [b';', ..] => through(b'\n')?,
                [b'"', ..] => through(b'"')?,
                _ => rest.iter().take_while(|byte| is_name(byte)).count().max(1),
            };
            if &rest[..length] == b"ptr" {
                return Some(Pointers::Opaque);
            }
            rest = &rest[length..];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pointers_in_comments_strings_and_names_do_not_count() {
        let pointers = |text: &str| Input::new("x.ll", text.to_owned()).pointers();
        let noise = "; i8* ptr\n@ptr = constant [4 x i8] c\"i8*;\"\n/* i8* */ ";
        assert_eq!(pointers(noise), None);
        assert_eq!(pointers(&format!("{noise}declare void @f(ptr)")), Some(Pointers::Opaque));
        assert_eq!(pointers(&format!("{noise}declare void @f(i8* %ptr)")), Some(Pointers::Typed));
    }

    #[test]
    fn a_byte_order_mark_does_not_hide_the_format() {
        assert_eq!(Input::new("x", "\u{feff}# RUN: llc\r\n--- |\r\n").format, Format::Mir);
    }
}
