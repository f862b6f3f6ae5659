//! The table of promises lacks nothing that LLVM 22 has, and what it calls checked is.

use std::collections::HashSet;

use interpreter::{Category, Standing, promises, table, unmodelled};
use ir::Module;

use crate::{TABLES, program};

fn header(name: &str) -> String {
    std::fs::read_to_string(format!("/usr/lib/llvm-22/include/llvm/{name}"))
        .expect("scripts/test installs llvm-22-dev")
}

/// What stands between each `before` and the next `after`.
fn between<'a>(text: &'a str, before: &str, after: &str) -> Vec<&'a str> {
    text.split(before).skip(1).filter_map(|rest| Some(rest.split_once(after)?.0)).collect()
}

fn assert_listed<'a>(category: Category, names: impl IntoIterator<Item = &'a str>, least: usize) {
    let rows = Vec::from_iter(table().filter(|row| row.0 == category).map(|row| row.1));
    let covers = |row: &str, name: &str| {
        row == name || row.strip_suffix('*').is_some_and(|it| name.starts_with(it))
    };
    let names = Vec::from_iter(names);
    assert!(names.len() >= least, "only {} names of a {category} were read", names.len());
    let missing = names.into_iter().filter(|name| !rows.iter().any(|row| covers(row, name)));
    assert_eq!(Vec::from_iter(missing), [""; 0], "the table lacks a {category}");
}

#[test]
fn the_table_has_every_attribute() {
    let text = header("IR/Attributes.td");
    let definitions = between(&text, "\ndef ", ";");
    let named = |property: &str| {
        let having = definitions.iter().filter(|it| it.contains(property));
        Vec::from_iter(having.filter_map(|it| it.split('"').nth(1)))
    };
    let strings = [named("StrBoolAttr<"), named("ComplexStrAttr<")].concat();
    let quoted = Vec::from_iter(strings.iter().map(|it| format!("\"{it}\"")));
    let keywords = named("FnAttr").into_iter().filter(|it| !strings.contains(it));
    assert_listed(Category::FunctionAttribute, keywords.chain(quoted.iter().map(|it| &**it)), 70);
    assert_listed(Category::ParameterAttribute, named("ParamAttr"), 30);
    assert_listed(Category::ResultAttribute, named("RetAttr"), 10);
}

#[test]
fn the_table_has_every_kind_of_metadata_and_bundle() {
    let kinds = header("IR/FixedMetadataKinds.def");
    let kinds = between(&kinds, "LLVM_FIXED_MD_KIND(MD_", ")");
    assert_listed(Category::Metadata, kinds.iter().filter_map(|it| it.split('"').nth(1)), 40);
    let context = header("IR/LLVMContext.h");
    let bundles = between(&context, " OB_", "\n");
    assert_listed(Category::Bundle, bundles.iter().filter_map(|it| it.split('"').nth(1)), 10);
}

/// `IntrinsicEnums.inc` is what TableGen makes of `Intrinsics.td`.
#[test]
fn the_table_has_every_generic_intrinsic_and_library_function() {
    let intrinsics = header("IR/IntrinsicEnums.inc");
    let names = between(&intrinsics, "// llvm.", " ").into_iter();
    let families = names.map(|it| it.trim_end_matches(".i32").trim_end_matches(".i64"));
    assert_listed(Category::Intrinsic, families, 400);
    let library = header("Analysis/TargetLibraryInfo.td");
    // Those with a question mark are for Windows, where no program runs.
    let names = between(&library, "TargetLibCall<\"", "\"").into_iter();
    assert_listed(Category::LibraryFunction, names.filter(|it| !it.starts_with('?')), 400);
}

#[test]
fn no_name_has_two_rows() {
    let mut seen = HashSet::new();
    for (category, name, standing) in table() {
        assert!(seen.insert((category, name)), "{category} {name}");
        assert!(!name.contains('*') || standing == Standing::Unproved, "{name}");
    }
}

fn is_function(category: Category) -> bool {
    matches!(category, Category::Intrinsic | Category::LibraryFunction)
}

#[test]
fn each_checked_promise_has_a_case_that_breaks_it() {
    let mut broken = HashSet::new();
    for (shared, cases) in TABLES.iter().filter_map(|it| it.split_once("\n;; ")) {
        for case in cases.split("\n;; ").filter(|it| it.contains("\n; stops: ")) {
            let made = promises(&Module::read(program(shared, &format!("; {case}\n"), 0)).unwrap());
            for line in case.lines().filter_map(|it| it.strip_prefix("; breaks: ")) {
                let (category, names) = line.split_once(' ').unwrap();
                for name in names.split(' ') {
                    let promise = made
                        .iter()
                        .find(|it| format!("{:?}", it.category) == category && it.name == name);
                    broken.insert((promise.expect(line).category, name));
                }
            }
        }
    }
    let checked = table().filter(|row| row.2 == Standing::Checked && !is_function(row.0));
    let missing = checked.filter(|row| !broken.contains(&(row.0, row.1)));
    assert_eq!(Vec::from_iter(missing), []);
}

#[test]
fn each_function_that_is_not_unproved_is_modelled() {
    let rows = table().filter(|row| row.2 != Standing::Unproved && is_function(row.0));
    let text: String = rows
        .map(|(category, name, _)| {
            let prefix = if category == Category::Intrinsic { "llvm." } else { "" };
            format!(
                "declare void @{prefix}{name}()\n@use.{prefix}{name} = global ptr @{prefix}{name}\n"
            )
        })
        .collect();
    assert_eq!(unmodelled(&Module::read(text).unwrap()), [""; 0]);
}
