//! Treats each file in `malformed/` as the fuzz targets do. Their findings belong there.

#[path = "../../fuzz/fuzz_targets/edits.rs"]
mod edits;

#[test]
fn malformed_files_are_read_and_edited_without_a_panic() {
    for entry in std::fs::read_dir("tests/malformed").unwrap() {
        let path = entry.unwrap().path();
        println!("{}", path.display());
        let text = std::fs::read(&path).unwrap();
        match path.extension().is_some_and(|it| it == "mir") {
            true => edits::exercise(&ir::mir::File::read(text.clone()).unwrap(), &text),
            false => edits::exercise(&ir::Module::read(text.clone()).unwrap(), &text),
        }
    }
}
