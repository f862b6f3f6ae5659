//! Crashes, hangs and broken IR in clang's front end, reduced as source.

mod common;

use common::{Expect, Folder, assert_contains, examples, words};

/// clang 19 crashes in making code for the `va_arg`, and clang 22 does not.
const VA_ARG: &str = "int use(char *);\nvoid take(int width, __builtin_va_list list) { use(__builtin_va_arg(list, char[width])); }\n";

fn with(name: &str, text: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::new();
    folder.write(name, text);
    folder
}

#[test]
fn a_crash_gets_a_whole_report_with_nothing_private() {
    let source = std::fs::read_to_string(examples().join("sources/va-arg-vla/packet.c")).unwrap();
    let folder =
        with("src/packet.c", format!("#include \"own.h\"\n{}", source.replace("64", "FIRST")));
    folder.write("src/own.h", "// Ask jdoe.\nstatic const char *licence_key = KEY __FILE__;\n");
    let line =
        r#"repro --json -- clang-19 -O2 -Wall -DFIRST=4711 '-DKEY="hunter2"' -c src/packet.c"#;
    let report = folder.line(line).json();
    assert_eq!(report["title"], "[clang][CodeGen] crash in CodeGenFunction::EmitAggregateCopy");
    assert_eq!((&report["valid"], &report["confirmed"]), (&true.into(), &true.into()));
    assert_eq!(report["missing"], serde_json::json!([]));
    let command = words(&report["command"]).join(" ");
    assert_eq!(
        command,
        "clang -cc1 -emit-llvm -triple x86_64-pc-linux-gnu -x c -o /dev/null reduced.c"
    );
    let versions = report["versions"].as_array().unwrap().iter();
    let good = Vec::from_iter(versions.filter(|it| it["verdict"] == "good"));
    assert!(good.len() == 1 && good[0]["version"].as_str().unwrap().starts_with("22"), "{good:?}");
    assert!(report["after"]["instructions"].as_u64().unwrap() <= 30);
    for file in ["reduced.c", "test.c", "run.sh", "report.md", "report.json"] {
        let text = folder.read(&format!("bug-report/{file}"));
        for private in ["jdoe", "hunter2", "4711", "licence", "packet_", "#include", "secret"] {
            assert!(!text.contains(private), "{file} holds {private}:\n{text}");
        }
    }
}

#[test]
fn files_as_people_save_them_reduce_like_clean_ones() {
    let reduced = |text: &[u8]| {
        let folder = with("in.c", text);
        folder.line("reduce -j1 in.c -- clang-19 -std=gnu17 -c").exits(0);
        folder.read("reduced.c")
    };
    let odd: [&[u8]; 3] = [
        b"\xef\xbb\xbf// caf\xe9\r\nconst char *s = \"\xfc{\", *r = R\"x(\")}\r\n)x\";\r\n",
        VA_ARG.as_bytes(),
        b"\r\nint g(void) { if (1) { return (2; }\r\n",
    ];
    let clean = reduced(VA_ARG.as_bytes());
    assert!(clean.len() < VA_ARG.len() && !clean.contains("width"), "{clean}");
    assert_eq!(reduced(&odd.concat()), clean);
}

#[test]
fn a_script_finds_the_headers_beside_the_source_and_the_result_needs_none() {
    let folder = with("src/in.c", "#include \"own.h\"\nint other;\n");
    folder.write("src/own.h", VA_ARG);
    folder.script(
        "test.sh",
        "clang-19 -fno-crash-diagnostics -c \"$1\" -o /dev/null 2>&1 | grep -q EmitAggregateCopy",
    );
    folder.line("reduce --test test.sh src/in.c").exits(0);
    assert!(!folder.read("reduced.c").contains(['#', '"']));
    folder.line("./test.sh reduced.c").exits(0);
}

#[test]
fn a_crash_does_not_turn_into_its_neighbour() {
    let folder = with("in.c", format!("{VA_ARG}int x;\n#pragma clang __debug parser_crash\n"));
    folder.line("reduce in.c -- clang-19 -c").exits(0);
    let reduced = folder.read("reduced.c");
    assert!(reduced.contains("__builtin_va_arg") && !reduced.contains("pragma"), "{reduced}");
}

#[test]
fn an_ordinary_error_is_no_bug() {
    let folder = with("in.c", "int f(void) { return missing; }\n");
    folder.line("reduce in.c -- clang-19 -c").says(2, "ordinary error");
}

#[test]
fn broken_ir_is_blamed_on_the_front_end() {
    let folder = with(
        "in.cpp",
        "void call();\nvoid f() noexcept { try { call(); } catch (...) { call(); } }\n",
    );
    let line =
        "repro --json -- clang++-22 --target=wasm32-wasip1 -mexception-handling -O2 -c in.cpp";
    let report = folder.line(line).json();
    assert_eq!(report["failure"]["kind"], "broken-ir");
    assert_contains(&report["title"], "[clang][CodeGen] broken IR from the front end");
}

#[test]
fn a_hang_of_the_front_end_is_reduced() {
    let source = "struct Unused { int n; };\nconstexpr int spin(int seed) { while (1) ; return seed; }\nstatic_assert(spin(3) == 0);\n";
    let folder = with("in.cpp", source);
    folder
        .line(
            "reduce --timeout 0.4 in.cpp -- clang++-19 -fexperimental-new-constant-interpreter -c",
        )
        .says(0, "hang");
    let reduced = folder.read("reduced.cpp");
    assert!(reduced.contains("while") && !reduced.contains("struct"), "{reduced}");
}

#[test]
fn the_versions_that_crash_on_a_source_are_found() {
    let folder = with("in.c", VA_ARG);
    let table = folder.line("bisect-commit in.c -- clang-19 -c").text();
    assert_contains(table, "EmitAggregateCopy");
}

#[test]
fn an_error_that_quotes_the_words_of_a_crash_is_still_ordinary() {
    for source in [
        "namespace std { struct bad_alloc {}; } void f() { throw std::bad_alloc(1, 2); }",
        "static_assert(false, \"Assertion about long failed\");",
        "#error LLVM ERROR: Broken module found, compilation aborted!",
    ] {
        with("in.cpp", source).line("repro -- clang++-19 -c in.cpp").exits(2);
    }
}

#[test]
fn a_report_that_is_cut_short_holds_no_names_or_labels() {
    let own = r#"struct _Acme { int _acme_pay; } acme_one;
__attribute__((annotate("acme key"), section("acme"))) int acme_two;
#pragma message("acme plans")
int acme_three(void) __asm__("acme_symbol");
"#;
    let folder = with("in.c", format!("{own}{VA_ARG}"));
    folder.line("repro --max-time 1ms -- clang-19 -c in.c").exits(0);
    let reduced = folder.read("bug-report/reduced.c");
    assert!(!reduced.to_lowercase().contains("acme"), "{reduced}");
}
