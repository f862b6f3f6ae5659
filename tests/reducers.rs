//! Runs each `tests/reducers/REDUCER/*.ll` through that reducer alone, and compares with the `.out` beside it.
//!
//! Comments in the file drive the test: each `; keep: TEXT` must stay in the module, `; llvm: N`
//! picks the verifier (22 unless given), and `; function: NAME` is what the failure names.
//! `SNAPSHOTS=overwrite` writes the `.out` files.

mod keeper;

use std::path::Path;

use ir::Module;
use keeper::Keeper;
use reducers::{Agenda, Document, Stage};
use snapbox::{Data, assert_data_eq};

fn check(path: &Path) -> datatest_stable::Result<()> {
    let input = std::fs::read_to_string(path)?;
    let directives =
        |name: &'static str| input.lines().filter_map(move |line| line.strip_prefix(name));
    let keeps = |text: &[u8]| {
        let text = String::from_utf8_lossy(text);
        directives("; keep: ")
            .all(|kept| text.lines().any(|it| !it.starts_with(';') && it.contains(kept)))
    };
    let keeper = Keeper::new(directives("; llvm: ").next().map_or(Ok(22), str::parse)?, keeps);
    assert!(keeper.is_valid(input.as_bytes()), "{}", keeper.invalid.lock().unwrap()[0].0);
    assert!(keeps(input.as_bytes()), "the input lacks something that it should keep");

    let name = path.parent().and_then(Path::file_name).unwrap_or_default();
    let function = directives("; function: ").next().map(Into::into);
    let mut agenda = Agenda::<Module> { rewrites: vec!["sroa".into()], function, ..Agenda::new(1) };
    agenda.reducers.retain(|reducer| name == reducer.name || reducer.stage == Stage::Layout);
    assert!(
        agenda.reducers.iter().any(|reducer| name == reducer.name),
        "no reducer is called {name:?}"
    );
    let reduced = keeper.reduce(input.as_bytes(), &agenda).text;
    if let Some((why, text)) = keeper.invalid.lock().unwrap().first() {
        panic!("an invalid candidate: {why}\n{}", String::from_utf8_lossy(text));
    }
    assert_eq!(keeper.reduce(&reduced, &agenda).text, reduced, "not a fixed point");
    // Without `raw`, snapbox rewrites backslashes and expands wildcards.
    assert_data_eq!(
        String::from_utf8(reduced)?,
        Data::read_from(&path.with_extension("out"), None).raw()
    );
    Ok(())
}

fn every_reducer_is_tested_and_documented(path: &Path) -> datatest_stable::Result<()> {
    let manual = std::fs::read_to_string(path)?;
    for reducer in Module::REDUCERS {
        assert!(
            Path::new("tests/reducers").join(reducer.name).is_dir(),
            "{} has no fixture",
            reducer.name
        );
        assert!(
            manual.contains(&format!("| `{}` |", reducer.name)),
            "{} is not in the manual",
            reducer.name
        );
    }
    Ok(())
}

datatest_stable::harness! {
    { test = check, root = "tests/reducers", pattern = r"\.ll$" },
    { test = every_reducer_is_tested_and_documented, root = "docs/internals", pattern = r"^reducers\.md$" },
}
