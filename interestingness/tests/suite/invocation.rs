use std::path::Path;

use interestingness::{Command, Help, Invocation, Tool, quote};
use proptest::prelude::*;

fn parse(line: &str) -> Invocation {
    Invocation::parse(&Command::new(shlex::split(line).unwrap()))
}

fn text(invocation: &Invocation) -> String {
    invocation.lossy_words().join(" ")
}

#[test]
fn every_spelling_gives_its_tool_inputs_and_output() {
    use Tool::*;
    for (line, tool, inputs, output) in [
        ("opt -S a.ll -o x", Some(Opt), "a.ll", "x"),
        ("opt-19 -o=x -passes gvn a.ll", Some(Opt), "a.ll", "x"),
        ("/b/opt.old --o x -some-flag a.bc", Some(Opt), "a.bc", "x"),
        ("llc --o=x -mattr -sse -limit 3 -", Some(Llc), "-", "x"),
        ("llc -opt-bisect-limit=3 -O 2 a.mir", Some(Llc), "a.mir", ""),
        ("llc -o - @more", Some(Llc), "@more", "-"),
        ("clang -c a.c -ox.o -I inc -include b.h", Some(Clang), "a.c", "x.o"),
        ("clang++-22 -ox -mllvm -o=y a.cpp b.o", Some(Clang), "a.cpp b.o", "x"),
        ("aarch64-linux-clang -object -xc a --output=x", Some(Clang), "a", "x"),
        ("clang -cc1 -main-file-name a.c -pic-level 2 -o x -x c a.c", Some(Cc1), "a.c", "x"),
        ("/b/llvm clang -cc1 -emit-obj a.c", Some(Cc1), "a.c", ""),
        ("/b/llvm opt a.ll", Some(Opt), "a.ll", ""),
        ("rustc +nightly -C opt-level=2 --edition 2021 a.rs -ox", Some(Rustc), "a.rs", "x"),
        ("ld.lld-22 -m elf_x86_64 -shared a.o -o x", Some(Linker), "a.o", "x"),
        ("env -i A=/b/opt timeout -k 1 5 llc a.ll", Some(Llc), "a.ll", ""),
        ("ccache clang -c a.c", Some(Clang), "a.c", ""),
        ("make clang", None, "clang", ""),
        ("nice make clang", None, "make clang", ""),
        ("env A=b sh -c 'opt a.ll'", None, "A=b sh opt a.ll", ""),
        ("./opt.sh a.ll -o x", None, "a.ll", "x"),
    ] {
        let parsed = parse(line);
        let found: Vec<_> = parsed.inputs().map(|it| it.to_str().unwrap()).collect();
        let written = parsed.output().map_or("", |it| it.to_str().unwrap());
        assert_eq!((parsed.tool, &*found.join(" "), written), (tool, inputs, output), "{line}");
        assert_eq!(parsed.command().argv, Command::new(shlex::split(line).unwrap()).argv);
    }
}

#[test]
fn the_candidate_replaces_every_mention_of_the_input_but_an_output() {
    for (line, expected) in [
        ("opt in.ll -o in.ll", "opt {} -o in.ll"),
        ("opt -o=in.ll", "opt -o=in.ll {}"),
        ("llc - -o -", "llc {} -o -"),
        ("opt -summary-file in.ll", "opt -summary-file {} {}"),
        (
            "llvm-lto2 run in.ll -r=in.ll,f,plx -r=main.ll,g,",
            "llvm-lto2 run {} -r={},f,plx -r=main.ll,g,",
        ),
        ("sh -c 'opt <in.ll|llc -o in.ll'", "sh -c opt <{}|llc -o in.ll"),
        ("tool --in={} in.ll", "tool --in={} in.ll"),
    ] {
        assert_eq!(text(&parse(line).with_candidate_for(Path::new("in.ll"))), expected);
    }
}

#[test]
fn response_files_are_read_as_each_tool_reads_them() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write("a", "\u{feff}-DA='x y' \"-DB=\\\"\"\r\n#c @b @missing\r\n");
    write("b", "in.c @a");
    write("r", "--cfg\r\nfeature=\"a b\"\r\n");
    let read = |words: [&str; 2]| {
        Invocation::read(&Command::new(words).in_dir(folder.path())).lossy_words()
    };
    assert_eq!(
        read(["clang", "@a"]),
        ["clang", "-DA=x y", "-DB=\"", "#c", "in.c", "@a", "@missing"]
    );
    assert_eq!(read(["rustc", "@r"]), ["rustc", "--cfg", "feature=\"a b\""]);
    assert_eq!(read(["curl", "@r"]), ["curl", "@r"]);
}

#[test]
fn a_response_file_may_be_utf16_in_either_byte_order() {
    let folder = tempfile::tempdir().unwrap();
    let read = |bytes: &[u8]| {
        std::fs::write(folder.path().join("a"), bytes).unwrap();
        Invocation::read(&Command::new(["clang", "@a"]).in_dir(folder.path())).lossy_words()
    };
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes = Vec::from_iter("\u{feff}-O2\r\n\"é 𝛌.c\"\r\n".encode_utf16().flat_map(order));
        assert_eq!(read(&bytes), ["clang", "-O2", "é 𝛌.c"]);
        assert_eq!(read(&bytes[..5]), ["clang", "@a"]);
        assert_eq!(read([0xfeff, 0xd800].map(order).as_flattened()), ["clang", "@a"]);
    }
}

#[test]
fn a_job_keeps_the_bytes_of_a_path_that_is_not_utf8() {
    use std::os::unix::ffi::OsStrExt;
    let (folder, name) =
        (tempfile::tempdir().unwrap(), std::ffi::OsStr::from_bytes(b"caf\xe9 $.c"));
    std::fs::write(folder.path().join(name), "int x;").unwrap();
    let mut driver = Command::new([crate::common::llvm_tool(22, "clang"), name.into()]);
    driver.argv.extend(["-fsyntax-only", "-###"].map(Into::into));
    let run = |command: Command| {
        crate::pool().exec(&command.in_dir(folder.path()), &Default::default()).unwrap()
    };
    let [job] = &Invocation::cc1_jobs_in_bytes(&run(driver).stderr)[..] else {
        panic!("not one job")
    };
    assert_eq!(job.command().argv.last().unwrap(), name);
    assert!(run(job.command()).success());
}

#[test]
fn edits_replace_what_they_contradict_and_speak_the_tools_language() {
    let llc = parse("llc -O2 -stop-after=a --opt-bisect-limit 9");
    assert_eq!(llc.value("opt-bisect-limit"), Some("9"));
    let llc = llc.with("-opt-bisect-limit=3").with("-stop-before=b");
    assert_eq!(text(&llc), "llc -O2 -opt-bisect-limit=3 -stop-before=b");
    assert_eq!(text(&llc.with("-passes=dce")), "llc -opt-bisect-limit=3 -passes=dce");

    let flags = ["-x".to_owned()];
    assert_eq!(text(&parse("nice clang").with_llvm_flags(&flags)), "nice clang -mllvm -x");
    assert_eq!(text(&parse("rustc").with_llvm_flags(&flags)), "rustc -Cllvm-args=-x");
    assert_eq!(text(&parse("env A=b ccache clang a.c").without_caches()), "env A=b clang a.c");
    assert_eq!(text(&parse("llvm clang -cc1 a.c").with_program("clang")), "clang -cc1 a.c");
    assert_eq!(text(&parse("llc a.ll --o=a.s").writing_nothing()), "llc a.ll --o=/dev/null");
}

#[test]
fn run_lines_are_read_as_lit_reads_them() {
    let first = |lines: &str| Invocation::in_run_lines(lines.as_bytes()).first().map(text);
    for lines in [
        "; RUN: opt -S -passes='default<O2>' < %s | FileCheck %s",
        "; RUN: opt -S \\\r\n; RUN: -passes='default<O2>' %s -o %t\r\n",
        "; RUN: llvm-as < %s | opt -S -passes='default<O2>' > %t",
        ";; RUN: opt -S -passes=\"default<O2>\" <%s 2>&1|FileCheck %s",
        "; RUN: opt -S -passes=default\\<O2\\> %s&>%t&&true",
    ] {
        assert_eq!(
            first(lines).unwrap(),
            "opt -S -passes=default<O2> {} -disable-output",
            "{lines}"
        );
    }
    for lines in
        ["; RUN: rm -f %t\n; RUN: not --crash llc -O0 -o - %s 2>&1", "# RUN: llc -O0 %s -o -"]
    {
        assert_eq!(first(lines).unwrap(), "llc -O0 {} -o /dev/null");
    }
    for lines in
        ["; RUN: opt -passes=sroa %t/part.ll", "; RUN: sh -c 'opt %s'", "; RUN: cat x | opt"]
    {
        assert_eq!(first(lines), None);
    }
}

#[test]
fn only_what_is_known_to_be_harmless_runs_unasked() {
    let opt = super::llvm(22).tool("opt").unwrap();
    let printed = std::process::Command::new(opt).arg("--help-hidden").output().unwrap().stdout;
    let help = Help::parse(&String::from_utf8_lossy(&printed));
    assert_eq!(help.tool, Some(Tool::Opt));
    let doubt = |line: &str| parse(line).first_doubtful(&|| &help);
    for harmless in [
        "opt -S -passes=loop-vectorize -inline-threshold 9 -enable-misched=0 {} -o /dev/null",
        "llc -mtriple arm -x86-asm-syntax=intel {}",
        "clang -cc1 -triple x -fno-common -Wall -dependency-file a.d -mllvm -enable-misched a.c",
    ] {
        assert_eq!(doubt(harmless), None, "{harmless}");
    }
    for (start, flag) in [
        ("opt", "-exec-on-ir-change=./x"),
        ("opt", "-exec-on-ir-change true"),
        ("opt", "-pass-remarks-output=1"),
        ("opt", "-load-pass-plugin=x"),
        ("opt", "@flags"),
        ("opt", "-passes=sroa,dot-cfg"),
        ("opt", "-print-changed=diff"),
        ("llc", "-made-up-by-a-fork"),
        ("clang -cc1", "-fplugin=x.so"),
        ("clang -cc1", "-load x.c"),
        ("clang -cc1", "-fixit"),
        ("clang -cc1", "-D @flags"),
        ("clang -cc1 -mllvm", "-info-output-file=x"),
    ] {
        let named = doubt(&format!("{start} {flag}"));
        assert!(named.as_ref().is_some_and(|it| flag.starts_with(it)), "{flag}: {named:?}");
    }
}

const LISTING: &str = r#"clang version 22
 "/bin/clang" "-cc1" "-triple" "amdgcn" "-Os" "-emit-obj" "-mrelocation-model" "pic" "-target-cpu" "gfx90a" "-target-feature" "-xnack" "-ffunction-sections" "-mllvm" "-global-isel" "-D" "A=\"\$x\"" "-dependency-file" "k.d" "-o" "k.o" "-x" "hip" "my k.hip"
 "lld" "-o" "k.out"
"#;

#[test]
fn a_clang_job_becomes_opt_llc_or_a_job_on_ir() {
    let [job] = &Invocation::cc1_jobs_in(LISTING)[..] else { panic!("there is one cc1 job") };
    assert_eq!(job.value("D"), Some("A=\"$x\""));
    assert_eq!(
        text(&job.job_as_opt(&job.usual_pipeline())),
        "opt -passes=default<Os> -global-isel"
    );
    assert_eq!(
        text(&job.job_as_llc()[1]),
        "llc -O2 -filetype=obj -global-isel -relocation-model=pic -mcpu=gfx90a -mattr=-xnack \
         -function-sections"
    );
    let on_ir = text(&job.reading_ir());
    assert!(on_ir.ends_with("-mllvm -global-isel -o /dev/null -x ir {}"), "{on_ir}");
}

#[test]
fn a_command_from_cargo_is_translated_and_writes_nothing_of_the_users() {
    let rustc = parse(
        "rustc src/lib.rs --error-format=json --emit dep-info=x.d,link -C opt-level=s -o x \
         --codegen llvm_args='-a -b' -Cpasses='gvn licm' --out-dir target -C incremental=inc",
    );
    assert_eq!(text(&rustc.rustc_as_opt("default")), "opt -passes=default<Os>,gvn,licm -a -b");
    assert_eq!(text(&rustc.rustc_as_llc()), "llc -O2 -filetype=obj -relocation-model=pic -a -b");
    assert_eq!(
        text(&rustc.saving_temps_in(Path::new("/t"))),
        "rustc src/lib.rs --emit dep-info,link -C opt-level=s --codegen llvm_args=-a -b \
         -Cpasses=gvn licm -C incremental=/t/cache -Csave-temps --out-dir /t"
    );
}

#[test]
fn a_shell_reads_quoted_words_back() {
    use std::os::unix::ffi::OsStrExt;
    let words = ["-passes=default<O3>", "it's", "$(true) `x`", "", "a\nb", "入力.ll", "~", "*"];
    let words: Vec<&[u8]> =
        words.iter().map(|it| it.as_bytes()).chain([&b"caf\xe9 1"[..]]).collect();
    let quoted = quote(&Vec::from_iter(words.iter().map(|it| std::ffi::OsStr::from_bytes(it))));
    crate::time_limit::start();
    let script = format!("printf '%s|' {quoted}");
    let printed = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
    assert_eq!(printed.stdout, [words.join(&b'|'), b"|".to_vec()].concat());
    assert_eq!(quote(&["llc", "-mcpu=gfx950", "x.ll"]), "llc -mcpu=gfx950 x.ll");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
    #[test]
    fn any_words_print_as_they_came(
        program in "opt|clang|rustc|ld.lld|llvm|env|x",
        words in prop::collection::vec("-{0,2}(o|O|C|é|cc1|opt|x|@)?=?(2|é|a\\.ll|\\{\\})?", 0..8),
    ) {
        let command = Command::new([program].into_iter().chain(words));
        let parsed = Invocation::parse(&command);
        prop_assert_eq!(&parsed.command(), &command);
        let edited = parsed.with_candidate_for(Path::new("a.ll")).with_program("llc");
        prop_assert!(text(&edited).contains(interestingness::PLACEHOLDER) || parsed.start.argv.len() > 1);
    }
}
