//! What a tool's `--help` says of its passes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use interestingness::{Invocation, Options, Sink, Test};

use crate::case::{Context, WHOLE_OUTPUT};
use crate::trouble::Result;

#[derive(Default)]
pub struct Help {
    /// It is built on `MlirOptMain`.
    pub is_like_mlir_opt: bool,
    /// Each pass or named pipeline, with its options whose values the help lists.
    passes: BTreeMap<String, Vec<String>>,
}

impl Help {
    /// Asks each program once. A plugin adds passes, so those flags are kept.
    pub fn of(tool: &Invocation, cx: &Context) -> Result<Arc<Self>> {
        type Asked = (PathBuf, Vec<String>);
        static KNOWN: Mutex<BTreeMap<Asked, Arc<Help>>> = Mutex::new(BTreeMap::new());
        let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let asking = tool.retaining(|name| name.starts_with("load-")).and(["--help"]);
        let key = (tool.program().to_owned(), asking.lossy_words());
        if let Some(help) = known().get(&key) {
            return Ok(help.clone());
        }
        let limits = Options { local: true, ..Options::timeout(Test::COMPILER_TIMEOUT) };
        let run =
            cx.exec(&asking.command(), &Options { stdout: Sink::Capture(WHOLE_OUTPUT), ..limits })?;
        Ok(known().entry(key).or_insert(Arc::new(Self::parse(&run.printed()))).clone())
    }

    fn parse(text: &str) -> Self {
        let is_like_mlir_opt =
            ["--pass-pipeline", "--verify-each"].iter().all(|it| text.contains(it));
        let (mut passes, mut last) = (BTreeMap::<String, Vec<String>>::new(), "");
        for line in text.lines().skip_while(|it| it.trim() != "Passes:") {
            let Some((indent, rest)) = line.split_once("--") else { continue };
            let word = rest.split(' ').next().unwrap_or_default();
            match (indent, word.strip_suffix("=<value>")) {
                ("      ", _) => {
                    last = word;
                    passes.entry(last.into()).or_default();
                }
                ("        ", Some(choice)) => {
                    passes.entry(last.into()).or_default().push(choice.into())
                }
                _ => {}
            }
        }
        Self { is_like_mlir_opt, passes }
    }

    pub fn is_pass(&self, name: &str) -> bool {
        self.passes.contains_key(name)
    }

    pub fn is_choice(&self, pass: &str, option: &str) -> bool {
        self.passes.get(pass).is_some_and(|it| it.iter().any(|name| name == option))
    }
}
