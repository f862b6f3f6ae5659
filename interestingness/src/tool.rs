//! The programs whose command lines we know.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Opt,
    Llc,
    /// The driver.
    Clang,
    /// `clang -cc1`, which only an [`crate::Invocation`] tells from the driver.
    Cc1,
    Rustc,
    /// Any flavour of lld.
    Linker,
    /// mlir-opt, or another project's tool that is built like it.
    MlirOpt,
}

/// Other names that end in `-opt` may be a user's wrapper of opt.
const MLIR_PROJECTS: &str =
    "mlir iree triton fir circt cir stablehlo tf hlo mhlo heir tpp polygeist";

impl Tool {
    /// Goes by the name: `opt-19`, `llc.old`, `amdclang++` and `aarch64-linux-clang` are known.
    pub fn of(program: &Path) -> Option<Self> {
        const OTHERS: [&str; 5] = ["-linker-wrapper", "-offload-", "-tidy", "-format", "-scan-"];
        let name = program.file_name()?.to_str()?;
        let is_file = [".sh", ".py", ".ll", ".bc", ".mir"].iter().any(|it| name.ends_with(it));
        if is_file || OTHERS.iter().any(|it| name.contains(it)) {
            return None;
        }
        let mut words = name.split(|c: char| !c.is_ascii_alphabetic());
        let is_mlirs = |word| MLIR_PROJECTS.split(' ').any(|it| it == word);
        if Self::may_be_mlir_opt(program) && words.clone().any(is_mlirs) {
            return Some(Self::MlirOpt);
        }
        match words.clone().next()? {
            "opt" => Some(Self::Opt),
            "llc" => Some(Self::Llc),
            "rustc" => Some(Self::Rustc),
            _ if words.clone().any(|it| it == "lld") || name.starts_with("wasm-ld") => {
                Some(Self::Linker)
            }
            _ => words.any(|word| word.ends_with("clang")).then_some(Self::Clang),
        }
    }

    /// Whether the name is like `x-opt` or `x-opt-19`.
    pub fn may_be_mlir_opt(program: &Path) -> bool {
        let name = program.file_name().and_then(|it| it.to_str()).unwrap_or_default();
        name.trim_end_matches(|c: char| c.is_ascii_digit() || "-.".contains(c)).ends_with("-opt")
    }

    /// What a toolchain calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Opt => "opt",
            Self::Llc => "llc",
            Self::Clang | Self::Cc1 => "clang",
            Self::Rustc => "rustc",
            Self::Linker => "ld.lld",
            Self::MlirOpt => "mlir-opt",
        }
    }
}
