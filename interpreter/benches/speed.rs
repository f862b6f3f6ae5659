//! Instructions a second on C before and after `-O2`, and the time for a small candidate. Needs `clang-22`.

use std::process::Command;
use std::time::Duration;

use interpreter::{Ending, Options, Run, run};
use rustix::time::{ClockId, clock_gettime};

const CANDIDATES: u32 = 2000;

/// Gives the IR that clang gives its optimiser, with all its attributes and `!tbaa`.
const UNOPTIMISED: [&str; 2] = ["-Xclang", "-disable-llvm-passes"];

fn compile(flags: &[&str]) -> Vec<u8> {
    let output = Command::new("clang-22")
        .args(["-O2", "-S", "-emit-llvm", "-o", "-"])
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/workloads.c"))
        .args(flags)
        .output()
        .expect("clang-22 is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn read_and_run(text: &[u8], any_choice: bool) -> Run {
    let run = run(
        &ir::Module::read(text.to_vec()).unwrap(),
        &Options { any_choice, ..Options::default() },
    );
    assert_eq!(run.ending, Ending::Finished(0));
    run
}

/// The least CPU time of three, as other work on the machine only ever adds some.
fn seconds(mut work: impl FnMut()) -> f64 {
    let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let once = |_| {
        let start = now();
        work();
        (now() - start).as_secs_f64()
    };
    (0..3).map(once).fold(f64::INFINITY, f64::min)
}

fn main() {
    for workload in ["sort", "calls", "lists", "floats"] {
        let [before, after] = [&UNOPTIMISED[..], &[]].map(|flags| {
            let text = compile(&[flags, &[&format!("-DWORKLOAD={workload}")]].concat());
            let mut steps = 0;
            let seconds = seconds(|| steps = read_and_run(&text, flags.is_empty()).steps);
            steps as f64 / seconds / 1e6
        });
        println!(
            "{workload:10} {before:6.1} million instructions a second, and {after:6.1} after -O2"
        );
    }
    let text = compile(&[&UNOPTIMISED[..], &["-DWORKLOAD=small"]].concat());
    let module = ir::Module::read(text.clone()).unwrap();
    let instructions: usize = module.definitions().map(|it| it.instructions().count()).sum();
    let seconds = seconds(|| (0..CANDIDATES).for_each(|_| drop(read_and_run(&text, false))));
    println!(
        "reading and running {instructions} instructions: {:.3} ms",
        seconds * 1e3 / f64::from(CANDIDATES)
    );
}
