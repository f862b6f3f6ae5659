//! The interpreter prints what the native build prints, before and after `opt -O2`.

use std::path::Path;
use std::process::{Command, Output};

use interpreter::{Ending, Options, run, unmodelled};

/// The first has typed pointers.
const VERSIONS: [u32; 2] = [14, 22];

fn call(folder: &Path, command: &str) -> Output {
    Command::new("sh").args(["-c", command]).current_dir(folder).output().unwrap()
}

fn must(folder: &Path, command: &str) {
    let output = call(folder, command);
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
}

/// Builds the IR that the optimiser would be given, and runs it natively unless that takes long.
fn build(folder: &Path, source: &str, version: u32) -> Option<Output> {
    let flags = "-w -O2 -Xclang -disable-llvm-passes -S -emit-llvm -I/usr/include/csmith";
    must(folder, &format!("clang-{version} {flags} {source} -o plain.ll"));
    must(folder, &format!("clang-{version} -w -O0 plain.ll -o native -lm -lstdc++"));
    Some(call(folder, "ulimit -t 1; exec ./native")).filter(|it| it.status.code().is_some())
}

fn differences(folder: &Path, native: &Output, version: u32) -> Vec<String> {
    must(folder, &format!("opt-{version} -O2 -S plain.ll -o optimised.ll"));
    let difference = |(file, any_choice)| {
        let module = ir::Module::read(std::fs::read(folder.join(file)).unwrap()).unwrap();
        let run = run(&module, &Options { any_choice, ..Options::default() });
        let [ours, theirs] = [&run.output, &native.stdout].map(|it| String::from_utf8_lossy(it));
        let problem = match ours.lines().zip(theirs.lines()).find(|(a, b)| a != b) {
            Some((ours, theirs)) => format!("printed {ours:?} for {theirs:?}"),
            None if run.ending != Ending::Finished(native.status.code()? as u8) => {
                run.ending.to_string()
            }
            None if ours != theirs => format!("printed {} bytes for {}", ours.len(), theirs.len()),
            None => format!("lists {} as not modelled", unmodelled(&module).first()?),
        };
        Some(format!("LLVM {version}, {file}: {problem}"))
    };
    [("plain.ll", false), ("optimised.ll", true)].into_iter().filter_map(difference).collect()
}

fn check_program(name: &str) {
    assert_eq!(all_differences(name), [""; 0]);
}

fn all_differences(name: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(Path::new("tests/programs").join(name), folder.path().join(name)).unwrap();
    let with = |version| {
        let native = build(folder.path(), name, version).expect("the program ends");
        assert!(native.stdout.len() > 100);
        differences(folder.path(), &native, version)
    };
    VERSIONS.into_iter().flat_map(with).collect()
}

#[test]
fn the_c_library() {
    check_program("library.c");
}

#[test]
fn the_c_language() {
    check_program("language.c");
}

#[test]
fn arithmetic_of_every_width() {
    check_program("arithmetic.c");
}

#[test]
fn variadic_arguments() {
    check_program("variadic.c");
}

#[test]
fn exceptions() {
    check_program("exceptions.cpp");
}

#[test]
fn libstdcxx() {
    let mut found = ["library.cpp", "stdexcept.cpp"].map(all_differences).concat();
    // Its headers mention more than ever runs.
    found.retain(|it| !it.ends_with("as not modelled"));
    assert_eq!(found, [""; 0]);
}

/// Runs the IR that the optimiser would be given.
fn check_rust(name: &str, level: u32) {
    let (folder, flags) =
        (tempfile::tempdir().unwrap(), "-Cno-prepopulate-passes -Ccodegen-units=1 -Cdebuginfo=1");
    let (out, source) = (folder.path().display(), format!("tests/programs/{name}.rs"));
    // In the crate's folder, rustup picks the project's toolchain.
    let rustc =
        format!("rustc {flags} -Copt-level={level} -Cdebug-assertions=no --emit=llvm-ir,link");
    must(Path::new("."), &format!("{rustc} {source} --out-dir '{out}'"));
    let native = call(folder.path(), &format!("./{name}"));
    let text = std::fs::read(folder.path().join(format!("{name}.ll"))).unwrap();
    let run = run(&ir::Module::read(text).unwrap(), &Options::default());
    assert_eq!(run.ending, Ending::Finished(native.status.code().unwrap() as u8));
    assert_eq!(String::from_utf8(run.output), String::from_utf8(native.stdout));
}

#[test]
fn the_library_of_rust() {
    check_rust("library", 2);
    check_rust("growth", 0);
}

/// `$LLWHITTLE_CSMITH` is how many programs to compare. Those that never end do not count.
#[test]
fn csmith_programs() {
    let wanted = std::env::var("LLWHITTLE_CSMITH").map_or(4, |count| count.parse().unwrap());
    let (folder, mut problems, mut compared) = (tempfile::tempdir().unwrap(), 0, 0);
    for seed in 1.. {
        let version = VERSIONS[seed % 2];
        must(folder.path(), &format!("csmith --seed {seed} --max-funcs 5 --no-argc -o random.c"));
        let compare = || {
            Some(differences(folder.path(), &build(folder.path(), "random.c", version)?, version))
        };
        let Some(mut found) = compare() else { continue };
        // Csmith takes the addresses of packed members, and using those is undefined.
        if !found.is_empty() && found.iter().all(|it| it.contains("aligned to")) {
            println!("seed {seed} is compared without packing: {}", found[0]);
            must(folder.path(), "sed -i '/#pragma pack/d' random.c");
            found = compare().unwrap_or(found);
        }
        found.iter().for_each(|difference| println!("seed {seed}, {difference}"));
        problems += found.len();
        compared += 1;
        if compared == wanted {
            println!("{compared} programs of seeds 1 to {seed} end");
            break;
        }
    }
    assert_eq!(problems, 0);
}
