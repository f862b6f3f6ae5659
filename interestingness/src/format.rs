/// The forms in which LLVM reads a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Bitcode,
    Mir,
}

impl Format {
    pub fn detect(module: &[u8]) -> Self {
        // The second magic number is the wrapper that Darwin targets put around bitcode.
        if module.starts_with(b"BC\xc0\xde") || module.starts_with(b"\xde\xc0\x17\x0b") {
            return Self::Bitcode;
        }
        // MIR is YAML, so only `#` comments come before its first document.
        let mut lines = module.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        match lines.find(|line| !line.is_empty() && !line.starts_with(b"#")) {
            Some(line) if line.starts_with(b"---") || line.starts_with(b"name:") => Self::Mir,
            _ => Self::Text,
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Text => "ll",
            Self::Bitcode => "bc",
            Self::Mir => "mir",
        }
    }
}
