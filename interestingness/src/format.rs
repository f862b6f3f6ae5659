//! The forms in which a compiler reads its input.

use std::path::Path;

/// Those that clang takes for C, C++, Objective-C, HIP, CUDA or OpenCL.
const SOURCE_SUFFIXES: &str =
    "c i h cc cpp cxx cp C c++ ii hh hpp hxx cppm m mi mm mii hip hipi cu cui cl clcpp";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// LLVM IR.
    Text,
    Bitcode,
    Mir,
    Mlir,
    MlirBytecode,
    /// With its suffix, which tells clang the language.
    Source(&'static str),
}

impl Format {
    /// Goes by the bytes, which do not tell source or MLIR's text from IR.
    pub fn detect(module: &[u8]) -> Self {
        // The second magic number is the wrapper that Darwin targets put around bitcode.
        if module.starts_with(b"BC\xc0\xde") || module.starts_with(b"\xde\xc0\x17\x0b") {
            return Self::Bitcode;
        }
        if module.starts_with(b"ML\xefR") {
            return Self::MlirBytecode;
        }
        // MIR is YAML, so only `#` comments come before its first document.
        let mut lines = module.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        match lines.find(|line| !line.is_empty() && !line.starts_with(b"#")) {
            Some(line) if line.starts_with(b"---") || line.starts_with(b"name:") => Self::Mir,
            _ => Self::Text,
        }
    }

    /// The formats that only a file's name tells.
    pub fn named(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            // Triton and flang name their files after the dialect.
            "mlir" | "mlirbc" | "ttir" | "ttgir" | "fir" | "hlfir" | "cir" => Some(Self::Mlir),
            suffix => SOURCE_SUFFIXES.split(' ').find(|it| *it == suffix).map(Self::Source),
        }
    }

    /// That of `module`, which was made from a file of this format.
    pub fn of_derived(self, module: &[u8]) -> Self {
        match (self, Self::detect(module)) {
            (_, binary @ (Self::Bitcode | Self::MlirBytecode)) => binary,
            (Self::Mlir | Self::MlirBytecode, _) => Self::Mlir,
            (Self::Source(_), _) => self,
            (_, detected) => detected,
        }
    }

    /// Whether opt or llc reads it.
    pub fn is_llvm(self) -> bool {
        matches!(self, Self::Text | Self::Bitcode | Self::Mir)
    }

    pub fn is_ir(self) -> bool {
        matches!(self, Self::Text | Self::Bitcode)
    }

    pub fn is_source(self) -> bool {
        matches!(self, Self::Source(_))
    }

    pub fn is_mlir(self) -> bool {
        matches!(self, Self::Mlir | Self::MlirBytecode)
    }

    /// What its size is counted in.
    pub fn unit(self) -> &'static str {
        match self {
            Self::Mlir | Self::MlirBytecode => "operation",
            Self::Source(_) => "token",
            _ => "instruction",
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Text => "ll",
            Self::Bitcode => "bc",
            Self::Mir => "mir",
            Self::Mlir => "mlir",
            Self::MlirBytecode => "mlirbc",
            Self::Source(suffix) => suffix,
        }
    }

    /// For messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Text | Self::Bitcode => "IR",
            Self::Mir => "MIR",
            Self::Mlir | Self::MlirBytecode => "MLIR",
            Self::Source(_) => "source",
        }
    }

    /// What starts a comment that ends with its line.
    pub fn comment(self) -> &'static str {
        match self {
            Self::Text | Self::Bitcode => ";",
            Self::Mir => "#",
            Self::Mlir | Self::MlirBytecode | Self::Source(_) => "//",
        }
    }
}
