//! How scripts and commands are given a candidate.

use std::path::Path;

use interestingness::{Command, Ending, Options, Pipeline, Test};

use crate::common::llvm_tool;
use crate::{TINY, llvm, pool, run, script, text, tool};

#[test]
fn the_candidate_replaces_braces_or_its_own_path_or_goes_last() {
    let place = |words: &[&str]| match Test::command(Command::new(words), Path::new("in.ll")) {
        Test::Command(command) => command.argv_for(Path::new("X")).join(" ".as_ref()),
        other => panic!("{other:?}"),
    };
    assert_eq!(place(&["opt", "--in={}", "in.ll"]), "opt --in=X in.ll");
    assert_eq!(place(&["opt", "in.ll", "-o", "in.ll"]), "opt X -o in.ll");
    assert_eq!(place(&["llc", "-o", "-", "-"]), "llc -o - X");
    assert_eq!(place(&["llc", "-O3"]), "llc -O3 X");
}

#[test]
fn a_script_gets_a_fresh_file_with_the_right_extension_and_leaves_nothing() {
    let (pool, clobber) = (pool(), script(r#"echo "${1##*.}"; cat "$1"; mktemp >&2; rm "$1""#));
    for (candidate, printed) in [(&b"; a"[..], "ll\n; a"), (b"---\n", "mir\n---\n")] {
        assert_eq!(
            text(&pool.run(&clobber, candidate, &Options::default()).unwrap().stdout),
            printed
        );
    }
    assert!(
        pool.run(&clobber, b"BC\xc0\xde", &Options::default()).unwrap().stdout.starts_with(b"bc")
    );
    assert_eq!(pool.temp_dir().read_dir().unwrap().count(), 0);
    let folder = pool.temp_dir().to_owned();
    drop(pool);
    assert!(!folder.exists());
}

#[test]
fn a_command_never_writes_in_the_callers_folder() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("precious.s"), "mine").unwrap();
    let commands: [(&str, &[&str]); 6] = [
        ("llc", &["-o", "precious.s"]),
        ("llc", &["-o=precious.s"]),
        ("llc", &[]),
        ("clang", &["-S", "-oprecious.s"]),
        ("clang", &["-S"]),
        ("opt", &["-S", "-o", "new"]),
    ];
    for (name, args) in commands {
        let Test::Command(command) = tool(19, name, args) else { unreachable!() };
        let test = Test::Command(command.in_dir(folder.path()));
        assert!(run(&test, TINY).success());
        let wanted = pool().run(&test, TINY, &Options { want_output: true, ..Options::default() });
        assert!(text(&wanted.unwrap().output.unwrap()).contains("ret"), "{name} {args:?}");
    }
    assert_eq!(std::fs::read(folder.path().join("precious.s")).unwrap(), b"mine");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_script_never_sees_invalid_ir() {
    let options = Options { verify_with: Some(llvm(19)), ..Options::default() };
    let run = pool().run(&script("echo seen"), b"define void @f() {\n}\n", &options).unwrap();
    assert!(matches!(run.ending, Ending::Invalid(_)) && run.stdout.is_empty(), "{run:?}");
}

#[test]
fn extra_flags_reach_llc_and_clang() {
    let options = Options { flags: vec!["-opt-bisect-limit=1".into()], ..Options::default() };
    for test in [tool(19, "llc", &[]), tool(19, "clang", &["-O2", "-c"])] {
        assert!(
            pool().run(&test, TINY, &options).unwrap().printed().contains("NOT running pass (2)")
        );
    }
}

#[test]
fn the_compiler_in_a_script_is_observed() {
    let opt = llvm_tool(19, "opt");
    let options = Options { observe: true, ..Options::default() };
    // Opening the pipe for its output holds opt until the reader comes, so it cannot be missed.
    for input in [r#""$1""#, r#"< "$1""#] {
        let body = format!(
            r#"cd "$TMPDIR"; mkfifo out; (sleep 0.5; cat out) & timeout 600 {} -passes=sroa -o out {input}"#,
            opt.display()
        );
        let run = pool().run(&script(&body), TINY, &options).unwrap();
        let pipeline = Pipeline::from_command(&run.observed_command().unwrap());
        assert_eq!(pipeline, Some(Pipeline { passes: Some("sroa".into()), ..Pipeline::default() }));
        assert_eq!(run.observed_toolchain(), Some(llvm(19)));
    }
}

#[test]
fn a_timeout_around_a_scripts_compiler_is_seen_once_it_is_met() {
    let hang = crate::common::Case::example("instcombine-hang");
    let options = Options { observe: true, ..Options::default() };
    for (wrapper, module, seen) in [
        ("timeout -k 9 0.5s", &hang.input()[..], Some(0.5)),
        ("timeout -s KILL 0.01m", &hang.input()[..], Some(0.6)),
        ("timeout -k 0.001 30", TINY, None),
    ] {
        let test = script(&format!("{wrapper} opt-19 -O2 -disable-output \"$1\"; true"));
        let run = pool().run(&test, module, &options).unwrap();
        assert_eq!(run.observed_timeout().map(|it| it.as_secs_f64()), seen, "{wrapper}");
    }
}
