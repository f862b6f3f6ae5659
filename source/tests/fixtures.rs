//! Each `tests/fixtures/REDUCER.cpp` holds cases, with `// ----` between them. In a case, the code
//! after each `// becomes` is one of the reducer's candidates for the code at its start, and that
//! after each `// never` is none.

use std::fs;
use std::path::Path;

use ir::Cleanup;
use reducers::{Document, Tactic};
use source::{Forced, Unit, tidy};

fn candidates(reducer: &str, unit: &Unit) -> Vec<String> {
    let reducer = Unit::REDUCERS.iter().find(|it| it.name == reducer).expect("no such reducer");
    let edits = reducer.tactics.iter().flat_map(|tactic| match tactic {
        Tactic::Together(propose) | Tactic::Apart(propose) | Tactic::Seldom(propose) => {
            propose(unit)
        }
        _ => unreachable!("source has no other tactics"),
    });
    let edited = edits.map(|edit| unit.apply(&[&edit], Cleanup::Thorough));
    let gains = edited.filter(|it| it.size() <= unit.size());
    gains.map(|it| String::from_utf8_lossy(&it.print()).into_owned()).collect()
}

fn check(path: &Path, text: String) -> datatest_stable::Result<()> {
    let reducer = path.file_stem().unwrap_or_default().to_string_lossy();
    let plain = |code: &str| match &*reducer {
        "comments" => code.to_owned(),
        _ => String::from_utf8_lossy(&tidy(code.as_bytes(), Forced::Kept)).replace(' ', ""),
    };
    for case in text.split("// ----\n") {
        let mut parts = case.split("// never\n");
        let mut wanted = parts.next().unwrap_or_default().split("// becomes\n");
        let unit = Unit::read(wanted.next().unwrap_or_default().as_bytes());
        let found = candidates(&reducer, &unit);
        let expected =
            Vec::from_iter(wanted.map(|it| (it, true)).chain(parts.map(|it| (it, false))));
        assert!(!expected.is_empty(), "this case expects nothing:\n{case}");
        for (code, is_wanted) in expected {
            let is_found = found.iter().any(|it| plain(it) == plain(code));
            assert_eq!(is_found, is_wanted, "\n{code}among\n{}", found.join("--\n"));
        }
    }
    Ok(())
}

fn every_reducer_has_a_fixture(_: &Path) -> datatest_stable::Result<()> {
    for reducer in Unit::REDUCERS {
        fs::metadata(format!("tests/fixtures/{}.cpp", reducer.name))
            .map_err(|_| format!("{} has no fixture", reducer.name))?;
    }
    Ok(())
}

datatest_stable::harness! {
    { test = check, root = "tests/fixtures", pattern = r"\.cpp$" },
    { test = every_reducer_has_a_fixture, root = "src/reduce", pattern = r"^mod\.rs$" },
}
