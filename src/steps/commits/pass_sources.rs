//! Which of LLVM's source files are a pass's.
//!
//! A stack dump names a pass by its flag, its class or its title. One file spells that name out,
//! and the pass's other files share that file's `DEBUG_TYPE`.

use std::path::PathBuf;

use regex::bytes::Regex;

/// What one source file says of itself.
pub struct Source {
    path: PathBuf,
    names_the_pass: bool,
    debug_type: Option<Vec<u8>>,
}

pub struct PassName {
    mention: Regex,
    debug_type: Regex,
}

impl PassName {
    /// `None` if there is no name to look for.
    pub fn new(pass: &str) -> Option<Self> {
        // `instcombine<no-verify-fixpoint>`, `llvm::SROAPass`
        let name = pass.split('<').next()?.rsplit("::").next()?.trim();
        let text = regex::escape(name);
        // `loop-vectorize` is `LoopVectorizePass`, and `sroa` is `SROAPass`.
        let class = regex::escape(&name.replace('-', ""));
        let mention = format!(
            r#"(?-u)(?:define\s+\w+|return|INITIALIZE_PASS\w*\([^;()]*,)[\s\\]*"{text}"|\b(?i:{class})(?:Pass)?::run\("#
        );
        let debug_type = Regex::new(r#"(?-u)define\s+DEBUG_TYPE\s+"([^"]+)""#).ok()?;
        Some(Self { mention: Regex::new(&mention).ok().filter(|_| !name.is_empty())?, debug_type })
    }

    pub fn read(&self, path: PathBuf, text: &[u8]) -> Source {
        let debug_type = self.debug_type.captures(text).map(|found| found[1].to_vec());
        Source { path, names_the_pass: self.mention.is_match(text), debug_type }
    }
}

pub fn files_of_the_pass(sources: &[Source]) -> Vec<PathBuf> {
    let main = sources.iter().filter(|source| source.names_the_pass);
    let types: Vec<_> = main.flat_map(|source| &source.debug_type).collect();
    let is_its = |source: &&Source| {
        source.names_the_pass || source.debug_type.as_ref().is_some_and(|it| types.contains(&it))
    };
    sources.iter().filter(is_its).map(|source| source.path.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_is_found_by_its_flag_its_class_or_its_title() {
        let files = [
            ("combine", "#define DEBUG_TYPE \"instcombine\"\nInstCombinePass::run(Function &F,"),
            ("select", "#define DEBUG_TYPE \"instcombine\""),
            (
                "aggressive",
                "#define DEBUG_TYPE \"aggressive-instcombine\"\nAggressiveInstCombinePass::run(",
            ),
            ("slp", "#define SV_NAME \"slp-vectorizer\"\n#define DEBUG_TYPE \"SLP\""),
            (
                "dag",
                "#define DEBUG_TYPE \"x86-isel\"\n#define PASS_NAME \\\n  \"X86 DAG->DAG (I)\"",
            ),
            ("lowering", "#define DEBUG_TYPE \"x86-isel\""),
            (
                "greedy",
                "INITIALIZE_PASS_BEGIN(RAGreedy, \"greedy\",\n  \"Greedy Allocator\", false",
            ),
            ("builder", "addPass(InstCombinePass()); if (Name == \"instcombine\")"),
        ];
        for (pass, expected) in [
            ("instcombine<max-iterations=1>", &["combine", "select"][..]),
            ("llvm::InstCombinePass", &["combine", "select"]),
            ("slp-vectorizer", &["slp"]),
            ("X86 DAG->DAG (I)", &["dag", "lowering"]),
            ("Greedy Allocator", &["greedy"]),
            ("greedy", &["greedy"]),
            ("gvn", &[]),
        ] {
            let name = PassName::new(pass).unwrap();
            let sources = files.map(|(path, text)| name.read(path.into(), text.as_bytes()));
            let found = files_of_the_pass(&sources);
            assert_eq!(found, expected.iter().map(PathBuf::from).collect::<Vec<_>>(), "{pass}");
        }
    }
}
