//! No text makes the reader or a reducer panic, and printing loses nothing.

use ir::Cleanup;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use reducers::{Document, Tactic};
use source::{Forced, Unit, split_headers, tidy};

const WORDS: &str = "( ) ( ) { } { } [ ] < > < > >> ; ; ; , , : :: = * & ... -> . ~ a a b b S T 1 \"s\" ' \
    template<class\x20T> template typename struct class enum namespace using typedef operator int \
    void const if else for do while try catch case return requires decltype extern public noexcept \
    \n \n#define \n#if \n#endif \n# //c\r\n /* \\\n R\"x()\")x\" \u{e9}";

fn soup() -> impl Strategy<Value = String> {
    let words = prop::sample::select(Vec::from_iter(WORDS.split(' ')));
    let spaced = (words, prop::sample::select(&["", " ", " "][..]));
    prop::collection::vec(spaced.prop_map(|(word, space)| format!("{word}{space}")), 0..40)
        .prop_map(|it| it.concat())
}

fn try_every_edit(unit: &Unit) {
    for tactic in Unit::REDUCERS.iter().flat_map(|it| it.tactics) {
        let (Tactic::Together(propose) | Tactic::Apart(propose) | Tactic::Seldom(propose)) = tactic
        else {
            continue;
        };
        let edits = propose(unit);
        edits.iter().for_each(|edit| _ = unit.apply(&[edit], Cleanup::Minimal).print());
        unit.apply(&Vec::from_iter(&edits), Cleanup::Thorough).counts();
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(26),
        cases: 96,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_can_be_edited(text in soup()) {
        try_every_edit(&Unit::read(text.as_bytes()));
    }

    #[test]
    fn valid_code_with_a_piece_missing_can_be_edited(from in 0..4000usize, length in 0..40usize) {
        let mut text = [
            include_str!("fixtures/aliases.cpp"),
            include_str!("fixtures/template-parameters.cpp"),
            include_str!("fixtures/unwrap.cpp"),
            include_str!("fixtures/specialisations.cpp"),
            include_str!("fixtures/calls.cpp"),
            include_str!("fixtures/bases.cpp"),
        ][from % 6].to_owned();
        let from = from % text.len();
        text.drain(from..text.len().min(from + length));
        try_every_edit(&Unit::read(&text.as_bytes()[from.saturating_sub(80)..text.len().min(from + 80)]));
    }

    #[test]
    fn any_bytes_print_back(mut bytes in prop::collection::vec(any::<u8>(), 0..200), text in soup()) {
        bytes.extend(text.bytes().chain(*b" \n"));
        let printed = Unit::read(&bytes).print();
        prop_assert_eq!(printed.trim_ascii_end(), bytes.trim_ascii_end());
    }
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    let clean = "#define A 1\nauto s = R\"(}\" //)\";\nint n = 1'000;\n";
    let odd = b"\xef\xbb\xbf#define A 1 // caf\xe9\r\n\r\nauto s = R\"(}\" //)\"; /* \xff{ */\r\nint n = 1'000;";
    assert_eq!(String::from_utf8_lossy(&tidy(odd, Forced::Kept)), clean);
}

#[test]
fn deep_nesting_overflows_no_stack() {
    for (open, close) in [("{", "}"), ("(", ")"), ("struct S {", "};"), ("a<", ">"), ("if (1)", "")]
    {
        let text = format!("{}x;{}", open.repeat(20_000), close.repeat(20_000));
        assert!(Unit::read(text.as_bytes()).counts().instructions >= 40_000);
    }
}

#[test]
fn line_markers_tell_the_headers_from_the_file() {
    let header = "int a;\n".repeat(1000);
    let text = format!(
        "# 1 \"x.c\"\n# 1 \"<built-in>\" 1\n# 1 \"f.h\" 1\nint forced;\n# 2 \"<built-in>\" 2\n\
         # 1 \"x.c\" 2\n# 1 \"/private/a.h\" 1 3\n{header}# 2 \"x.c\" 2\nint own;\n"
    );
    let tidied = tidy(text.as_bytes(), Forced::Dropped);
    assert_eq!(split_headers(&tidied), Some((header.as_bytes(), &b"int own;\n"[..])));
    assert!(tidy(text.as_bytes(), Forced::Kept).starts_with(b"int forced;\n"));
}

#[test]
fn asm_loses_its_text_and_keeps_its_registers() {
    let text = br#"int f(register int a) asm("" "secret"); register long r asm("rsp");
        void g() { if (r) asm("call secret"); __asm__ volatile("secret %0" : "=r"(r) :: "memory"); }
        int h __attribute__((section(".data." "secret")));"#;
    let left = String::from_utf8(source::tidy_anonymous(text, Forced::Kept)).unwrap();
    assert!(!left.contains("secret"), "{left}");
    assert!(["\"rsp\"", "\"=r\"", "\"memory\""].iter().all(|it| left.contains(it)), "{left}");
}

#[test]
fn the_users_names_and_strings_go_at_once() {
    let text = b"# 1 \"/usr/a.h\" 1 3\nint puts();\n# 2 \"x.c\" 2\n[[nodiscard]] int secret = puts(\"key\");\n";
    let expected = "int puts();\n[[nodiscard]] int name_0 = puts(\"aaa\");\n";
    assert_eq!(String::from_utf8_lossy(&source::tidy_anonymous(text, Forced::Kept)), expected);
}
