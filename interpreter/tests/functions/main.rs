//! One function, run alone on made-up inputs.
//!
//! In a table, a line that starts with `-` is only in the module before, and one with `+` only in
//! the module after. The line under a case's name says what a search of `@f` must conclude.

#[path = "../common/mutate.rs"]
mod mutate;

use std::process::Command;

use interpreter::function::{
    Budget, End, Input, Search, Target, Verdict, check, computed_values, entries, exposed, replay,
    simplified, simplify,
};
use ir::{Module, Space, Symbol};

const BUDGET: Budget = Budget { inputs: 1500, steps: 1_000_000 };
const TABLES: [&str; 4] = [
    include_str!("values.txt"),
    include_str!("memory.txt"),
    include_str!("calls.txt"),
    include_str!("kernels.txt"),
];

fn f() -> Symbol {
    Symbol::unquoted(Space::Global, b"f")
}

fn modules(text: &str) -> [Module; 2] {
    sides(text).map(|it| Module::read(it).unwrap())
}

fn sides(text: &str) -> [String; 2] {
    [('-', '+'), ('+', '-')].map(|(own, other)| {
        let lines =
            text.lines().filter(|it| !it.starts_with(other)).map(|it| it.trim_start_matches(own));
        Vec::from_iter(lines).join("\n")
    })
}

fn conclusion(before: &Module, after: &Module, budget: Budget) -> String {
    match Search::new(before, f(), 1).and_then(|mut it| it.refute(after, budget, &|| false)) {
        Ok(None) => "refines".into(),
        Ok(Some(found)) => match simplified(before, after, f(), found) {
            found if found.unproved.is_empty() => {
                format!("differs: {} for {}", found.mismatch, found.input)
            }
            found => format!("unproved: {}", found.unproved[0]),
        },
        Err(error) => format!("cannot run: {error}"),
    }
}

/// The name, the conclusion and the text of each case.
fn cases(table: &str) -> impl Iterator<Item = (&str, &str, String)> {
    let (shared, cases) = table.split_once(";; ").unwrap();
    cases.split("\n;; ").map(move |case| {
        let (name, text) = case.split_once("\n; ").unwrap();
        let (expected, text) = text.split_once('\n').unwrap();
        (name, expected, format!("{shared}{text}"))
    })
}

fn check_table(table: &str) {
    let mut faults = Vec::new();
    for (name, expected, text) in cases(table) {
        let (kind, details) = expected.split_once(": ").unwrap_or((expected, ""));
        let [before, after] = modules(&text);
        let got = conclusion(&before, &after, BUDGET);
        if !got.starts_with(kind) || !details.split(" | ").all(|it| got.contains(it)) {
            faults.push(format!("{name}: {got}"));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn values() {
    check_table(TABLES[0]);
}

#[test]
fn memory() {
    check_table(TABLES[1]);
}

#[test]
fn calls() {
    check_table(TABLES[2]);
}

#[test]
fn kernels() {
    check_table(TABLES[3]);
}

/// `$LLWHITTLE_MUTATIONS` is how many to try.
#[test]
fn no_mutation_panics() {
    let cases = Vec::from_iter(TABLES.iter().flat_map(|it| cases(it)).map(|it| it.2));
    for seed in 0..std::env::var("LLWHITTLE_MUTATIONS").map_or(400, |it| it.parse().unwrap()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = random.choice(&cases).unwrap().clone();
        for _ in 0..random.u8(1..4) {
            text =
                mutate::mutate(&text, random.choice(&cases).unwrap(), &mut random).unwrap_or(text);
        }
        let [Ok(before), Ok(after)] = sides(&text).map(Module::read) else { continue };
        let attempt = std::panic::AssertUnwindSafe(|| {
            let budget = Budget { inputs: 30, steps: 30_000 };
            conclusion(&before, &after, budget);
            Search::new(&before, f(), seed)
                .and_then(|mut it| it.examples(budget, &|| false))
                .is_ok()
        });
        std::panic::catch_unwind(attempt).unwrap_or_else(|_| panic!("seed {seed}:\n{text}"));
    }
}

#[test]
fn a_function_with_a_name_of_the_library_is_unproved_only_if_it_is_called() {
    let own = "define i32 @rewind() {\n- ret i32 1\n+ ret i32 2\n}\n";
    let caller = "define void @g() {\n call i32 @rewind()\n ret void\n}\n";
    for (text, count) in [(own.into(), 0), (format!("{own}{caller}"), 1)] {
        let [before, after] = modules(&text);
        let verdict = check(&before, &after, entries(&before)[0], &Input::default());
        assert!(
            matches!(&verdict, Verdict::Differs(it) if it.unproved.len() == count),
            "{verdict:?}"
        );
    }
}

#[test]
fn a_function_that_is_run_only_in_part_says_why() {
    let [module, _] = modules(
        "define void @f(i1 %asks) {
          br i1 %asks, label %yes, label %no
        yes:
          call void asm \"nop\", \"\"()
          br label %no
        no:
          ret void
        }",
    );
    let mut search = Search::new(&module, f(), 1).unwrap();
    assert_eq!(search.refute(&module, Budget { inputs: 100, ..BUDGET }, &|| false), Ok(None));
    assert!(search.statistics().unsupported > 10);
    assert!(search.obstacle().unwrap().why.contains("inline assembly"));
}

const SCRAMBLED: &str = "\
define i32 @f(i8 %unused, i32 %x) {
  %mixed = mul i32 %x, %x
  %is = icmp eq i32 %mixed, 1522756
- %r = zext i1 %is to i32
+ %r = zext i1 false to i32
  ret i32 %r
}";

fn scrambled_input(before: &Module) -> Input {
    let mut input =
        Search::new(before, f(), 1).unwrap().examples(BUDGET, &|| false).unwrap().remove(0).0;
    (input.arguments[1].data.bytes, input.is_native) = (1234u32.to_le_bytes().into(), false);
    input
}

#[test]
fn an_input_is_carried_over_an_edit() {
    let input = scrambled_input(&modules(SCRAMBLED)[0]);
    let [before, after] = modules(&SCRAMBLED.replace("i8 %unused, i32 %x", "i32 %x, i32 %new"));
    assert!(matches!(check(&before, &after, f(), &input), Verdict::Differs(_)));
    assert!(matches!(check(&before, &before, f(), &input), Verdict::Refines));
    let mut search = Search::new(&before, f(), 1).unwrap();
    search.start_from(&input);
    assert!(search.refute(&after, Budget { inputs: 1, ..BUDGET }, &|| false).unwrap().is_some());
}

#[test]
fn a_value_that_was_computed_is_tried_for_the_parameter_that_replaces_it() {
    let [old, _] = modules(SCRAMBLED);
    let input = scrambled_input(&old);
    let edited = SCRAMBLED
        .replace("%x) {", "%x, i32 %new) {")
        .replace("%x, %x", "%new, 3")
        .replace("1522756", "4568268");
    let [before, after] = modules(&edited);
    let mut search = Search::new(&before, f(), 1).unwrap();
    search.start_from(&input);
    search.suggest(&computed_values(&old, f(), &input));
    assert!(search.refute(&after, Budget { inputs: 10, ..BUDGET }, &|| false).unwrap().is_some());
}

#[test]
fn a_search_is_seeded_and_stops_when_asked() {
    let [before, after] = modules(SCRAMBLED);
    let examples = |seed| {
        Search::new(&before, f(), seed)
            .unwrap()
            .examples(Budget { inputs: 50, ..BUDGET }, &|| false)
            .unwrap()
    };
    assert_eq!(examples(1), examples(1));
    assert_ne!(examples(1), examples(2));
    let (mut search, asked) = (Search::new(&before, f(), 1).unwrap(), std::cell::Cell::new(0));
    search.refute(&after, BUDGET, &|| asked.replace(asked.get() + 1) == 5).unwrap();
    assert_eq!(search.statistics().tried, 5);
}

#[test]
fn examples_say_what_a_native_run_must_do() {
    let [module, _] = modules(
        "declare ptr @malloc(i64)
        define <2 x i8> @f(ptr %p, i8 %x) {
          %new = call ptr @malloc(i64 8)
          store ptr %new, ptr %p
          %r = insertelement <2 x i8> undef, i8 %x, i32 1
          ret <2 x i8> %r
        }",
    );
    let examples = Search::new(&module, f(), 1)
        .unwrap()
        .examples(Budget { inputs: 100, ..BUDGET }, &|| false)
        .unwrap();
    assert!(examples.len() > 50);
    for (input, behaviour) in &examples {
        let End::Returns(result) = &behaviour.end else { panic!("{input}") };
        assert_eq!(
            (result.bytes[1], &result.free[..]),
            (input.arguments[1].data.bytes[0], &[0xff, 0][..])
        );
        assert_eq!((&*behaviour.calls[0].callee, behaviour.library.len()), ("malloc", 0));
        assert!(matches!(input.arguments[0].data.pointers[0].target, Target::Object(_)));
        assert_eq!(replay(&module, f(), input).as_ref(), Ok(behaviour));
    }
    let plain = simplify(&module, f(), &examples[0].0, 100, &mut |_, _| true);
    assert_eq!(plain.to_string(), "ptr %p = &object1; i8 %x = 0; object1 = 8 bytes: 00*8");
}

#[test]
fn what_opt_makes_of_c_and_cxx_gives_no_alarm() {
    let scratch = tempfile::tempdir().unwrap();
    let (input, mut run) = (scratch.path().join("input.ll"), 0);
    let output = |command: &mut Command| {
        let output =
            command.args(["-O2", "-S", "-o", "-"]).output().expect("scripts/test installs LLVM 22");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Module::read(output.stdout).unwrap()
    };
    for name in ["language.c", "arithmetic.c", "variadic.c", "exceptions.cpp"] {
        let source = format!("{}/tests/programs/{name}", env!("CARGO_MANIFEST_DIR"));
        let module = output(Command::new("clang-22").args([
            "-Xclang",
            "-disable-llvm-passes",
            "-emit-llvm",
            &source,
        ]));
        let before = exposed(&module).unwrap_or(module);
        std::fs::write(&input, before.print()).unwrap();
        let after = output(Command::new("opt-22").arg(&input));
        for function in entries(&before) {
            let budget = Budget { inputs: 100, steps: 100_000 };
            let Ok(found) = Search::new(&before, function, 1)
                .and_then(|mut it| it.refute(&after, budget, &|| false))
            else {
                continue;
            };
            assert_eq!(found.filter(|it| it.unproved.is_empty()), None, "{name}");
            run += 1;
        }
    }
    assert!(run >= 20, "only {run} functions were run");
}
