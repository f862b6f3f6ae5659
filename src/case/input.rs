//! The user's file.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use interestingness::{Format, quote};
use ir::Bytes;

use crate::trouble::{Result, Trouble};

/// How files begin that LLVM's tools do not read, what they are, and how to get IR out of them.
const PACKED: [(&[u8], &str, &str); 11] = [
    (b"\xff\xfe", "UTF-16", "save it as UTF-8"),
    (b"\xfe\xff", "UTF-16", "save it as UTF-8"),
    (b"\x1f\x8b", "compressed with gzip", "unpack it with `gzip -d`"),
    (b"\xfd7zXZ\0", "compressed with xz", "unpack it with `xz -d`"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd", "unpack it with `zstd -d`"),
    (b"BZh", "compressed with bzip2", "unpack it with `bzip2 -d`"),
    (b"PK\x03\x04", "a zip archive", "unpack it with `unzip`"),
    (
        b"!<arch>\n",
        "an archive",
        "take a member out with `llvm-ar x`, or run `repro --` on the link",
    ),
    (b"!<thin>\n", "a thin archive", "name a member, or run `repro --` on the link"),
    (b"\x7fELF", "an object file", FROM_OBJECT),
    (b"\xcf\xfa\xed\xfe", "an object file", FROM_OBJECT),
];
const FROM_OBJECT: &str = "run `repro --` on the build. If it holds bitcode, take that out with \
    `llvm-objcopy --dump-section .llvm.lto=x.bc` (or .llvmbc)";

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
    /// In bytes.
    pub const LARGEST: u64 = 1 << 30;

    /// Reads a file, or stdin for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let file = File::open(if path == "-" { Path::new("/dev/stdin") } else { path })?;
            let too_large = "it is over the limit of 1 GiB; take a part with llvm-extract";
            let size = file.metadata()?.len();
            ensure!(size <= Self::LARGEST, "{too_large}");
            let mut bytes = Vec::new();
            bytes.try_reserve_exact(size as usize).map_err(std::io::Error::from)?;
            ensure!(
                file.take(Self::LARGEST + 1).read_to_end(&mut bytes)? as u64 <= Self::LARGEST,
                "{too_large}"
            );
            if let Some((_, kind, advice)) = PACKED.iter().find(|it| bytes.starts_with(it.0)) {
                bail!("it is {kind}, which LLVM does not read as IR; {advice}");
            }
            let input = Self::new(path, bytes);
            Ok(Self {
                format: Format::named(path).map_or(input.format, |it| it.of_derived(&input.bytes)),
                ..input
            })
        };
        // Whatever the cause, it is the user's file that is wrong.
        read()
            .map_err(|it: Trouble| Trouble::Unable(format!("cannot read {}: {it}", path.display())))
    }

    /// A module whose format its bytes tell.
    pub fn new(path: impl Into<PathBuf>, bytes: impl Into<Bytes>) -> Self {
        const BOM: &[u8] = b"\xef\xbb\xbf";
        let bytes: Bytes = bytes.into();
        let bytes = bytes.slice_ref(bytes.strip_prefix(BOM).unwrap_or(&bytes));
        Self { path: path.into(), format: Format::detect(&bytes), bytes }
    }

    /// What was made from it, in its own language.
    pub fn with(&self, bytes: impl Into<Bytes>) -> Self {
        let input = Self::new(&self.path, bytes);
        Self { format: self.format.of_derived(&input.bytes), ..input }
    }

    /// Reads IR or MIR text, and names the place at which that fails.
    pub fn parsed<D>(&self, read: Result<D, ir::ReadError>) -> Result<D> {
        let path = self.path.display();
        read.map_err(|error| {
            Trouble::Unable(match error {
                ir::ReadError::TooDeep { line } => format!("{path}:{line}: {error}"),
                ir::ReadError::TooLarge => format!("{path}: {error}"),
            })
        })
    }

    /// If it is one of clang's offload bundles.
    pub(super) fn how_to_unbundle(&self) -> Option<String> {
        let start = self.bytes.trim_ascii_start();
        let start = start.strip_prefix(b"; ").unwrap_or(start);
        let kind = if start.len() + 2 == self.bytes.trim_ascii_start().len() { "ll" } else { "bc" };
        let words = format!("--type={kind} --input={}", quote(&[&self.path]));
        (start.starts_with(b"__CLANG_OFFLOAD_BUNDLE__") || start.starts_with(b"CCOB")).then(|| {
            format!(
                "is an offload bundle. List its targets, and take one out:\n  \
                 clang-offload-bundler --list {words}\n  \
                 clang-offload-bundler --unbundle {words} --targets=TARGET --output=device.{kind}"
            )
        })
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
