//! Runs one reducer on each `reducers/REDUCER/*.mlir`, and compares with the `.out` beside it.
//!
//! A candidate is interesting if it holds each `// keep: TEXT`, or the `// or: TEXT` after it, in
//! the generic form. mlir-opt must accept the result. `SNAPSHOTS=overwrite` writes the `.out`.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use mlir::Module;
use reducers::{
    Agenda, Answer, Care, Counts, Document, Judge, Observer, Proof, Rewriter, Ruling, Tactic,
};
use snapbox::{Data, assert_data_eq};

use crate::common::Expect;
use crate::folder_with;

const FIXTURES: &str = "tests/mlir/reducers";

struct Keeps<'a>(Vec<Vec<&'a str>>);

impl Judge for Keeps<'_> {
    type Error = ();
    type CancelToken = ();

    fn guess(&self, text: &[u8], _: Care, _: &()) -> Result<Ruling, ()> {
        Module::read(text).expect("each name that is used has a definition");
        let holds = self.0.iter().all(|any| any.iter().any(|it| text.contains_str(it)));
        Ok(if holds { Answer::Yes } else { Answer::No }.into())
    }

    fn confirm(&self, text: &[u8], _: Proof, _: &()) -> Result<Ruling, ()> {
        self.guess(text, Care::Quick, &())
    }
}

struct Nothing;

impl Rewriter for Nothing {
    fn rewrite(&self, _: &[u8], _: &str) -> Option<Vec<u8>> {
        None
    }
}

impl Observer<()> for Nothing {
    fn confirmed(&mut self, _: &[u8], _: Counts) -> Result<(), ()> {
        Ok(())
    }
}

fn printed(text: &[u8], flags: &str) -> String {
    let line = format!("mlir-opt-22 in.mlir --allow-unregistered-dialect {flags}");
    folder_with(text).line(&line).text()
}

fn check(reducer: &str, path: &Path) {
    let (input, mut keeps) = (fs::read_to_string(path).unwrap(), Vec::<Vec<_>>::new());
    for line in input.lines() {
        keeps.extend(line.strip_prefix("// keep: ").map(|it| vec![it]));
        keeps.last_mut().into_iter().for_each(|it| it.extend(line.strip_prefix("// or: ")));
    }
    let locations = if reducer == "locations" { "--mlir-print-debuginfo" } else { "" };
    let generic = printed(input.as_bytes(), &format!("--mlir-print-op-generic {locations}"));
    let module = Module::read(generic.as_bytes()).unwrap();
    assert_eq!(module.print(), generic.as_bytes());
    let mut agenda = Agenda::<Module>::new(1);
    agenda.reducers.retain(|it| it.name == reducer);
    let threads = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let outcome =
        reducers::reduce(module, &agenda, &Keeps(keeps), &Nothing, &mut Nothing, &threads);
    let text = outcome.unwrap().text;
    let custom = printed(&text, "");
    // The tool would print aliases and locations of its own.
    let is_generic = ["aliases", "locations"].contains(&reducer);
    let result = if is_generic { text.to_str_lossy().into() } else { custom };
    assert_data_eq!(result, Data::read_from(&path.with_extension("out"), None).raw());
}

#[test]
fn each_reducer_gives_what_its_fixtures_expect() {
    // The one that runs passes is tested with them.
    for reducer in Module::REDUCERS.iter().filter(|it| !matches!(it.tactics, [Tactic::Rewrite])) {
        let folder = Path::new(FIXTURES).join(reducer.name);
        let files = folder.read_dir().expect(reducer.name).map(|it| it.unwrap().path());
        let fixtures: Vec<PathBuf> = files.filter(|it| it.extension().unwrap() == "mlir").collect();
        assert!(!fixtures.is_empty(), "{} has no fixture", reducer.name);
        fixtures.iter().for_each(|path| check(reducer.name, path));
    }
}
