//! One test program, since each costs a link.

#[path = "../../../tests/common/cases.rs"]
mod common;
mod external;
mod failures;
mod forking;
mod in_process;
mod invocation;
mod oracle;
mod orphans;
mod own_trouble;
mod supervision;
mod time_limit;
mod toolchains;
mod validity;
mod view;

use interestingness::{Command, Options, Pool, Run, Settings, Test, Toolchain};

/// The Debian builds that the tests run on.
const MAJORS: [u32; 6] = [13, 14, 15, 16, 19, 22];

/// Every LLVM reads this: it has no pointers.
const TINY: &[u8] = b"define i32 @f(i32 %a) {\n  %b = add i32 %a, 0\n  ret i32 %b\n}\n";

fn settings() -> Settings {
    time_limit::start();
    Settings { worker: Some(env!("CARGO_BIN_EXE_llwhittle-worker").into()), ..Settings::default() }
}

/// Workers that start after these lines of shell, through a script in `folder`.
fn settings_after(lines: &str, folder: &std::path::Path) -> Settings {
    // A file that this process had open for writing could be busy when it is run.
    let write = r#"printf '#!/bin/sh\n%s\nexec "%s" "$@"\n' "$0" "$1" > worker; chmod +x worker"#;
    let mut write = shell(write).in_dir(folder);
    write.argv.extend([lines.into(), settings().worker.unwrap().into()]);
    assert!(pool().exec(&write, &Options::default()).unwrap().success());
    Settings { worker: Some(folder.join("worker")), ..settings() }
}

fn pool() -> Pool {
    Pool::new(settings()).unwrap()
}

fn llvm(major: u32) -> Toolchain {
    time_limit::start();
    Toolchain::of_program(&common::llvm_tool(major, "opt")).unwrap()
}

/// A toolchain whose tools are scripts, so that it has no library, like a static build.
fn llvm_without_library(major: u32, folder: &std::path::Path) -> Toolchain {
    let script = r#"for tool in opt llc llvm-as llvm-dis; do
        printf '#!/bin/sh\nexec %s "$@"\n' "$0/$tool" > $tool; chmod +x $tool; done"#;
    let mut write = shell(script).in_dir(folder);
    write.argv.push(common::llvm_tool(major, "opt").parent().unwrap().into());
    assert!(pool().exec(&write, &Options::default()).unwrap().success());
    let toolchain = Toolchain::find(folder.as_os_str()).unwrap();
    assert_eq!(toolchain.library(), None);
    toolchain
}

fn shell(script: &str) -> Command {
    Command::new(["sh", "-c", script])
}

/// A script that gets the candidate as `$1`.
fn script(body: &str) -> Test {
    Test::Script(Command::new(["sh", "-c", body, "script"]))
}

fn tool(major: u32, name: &str, args: &[&str]) -> Test {
    let mut command = Command::new([common::llvm_tool(major, name)]);
    command.argv.extend(args.iter().map(Into::into));
    Test::command(command, "input.ll".as_ref())
}

fn run(test: &Test, candidate: &[u8]) -> Run {
    pool().run(test, candidate, &Options::default()).unwrap()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
