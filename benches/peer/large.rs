//! How time and memory grow with the input: a real crash at the end of generated C++ with debug info.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use crate::common::{Case, example, llvm_tool};
use crate::timing::Scratch;

/// Each unit instantiates the containers for a type of its own. These give about 20 and 200 MB.
const UNITS: [usize; 2] = [32, 318];

const SOURCE: &str = "\
#include <algorithm>
#include <map>
#include <vector>
#define UNIT(N) \\
  struct Key##N { int id; double weight; bool operator<(const Key##N &o) const { return id < o.id; } }; \\
  int rank##N(std::vector<Key##N> keys) { \\
    std::sort(keys.begin(), keys.end()); \\
    std::map<Key##N, int> seen; \\
    for (auto key : keys) seen[key]++; \\
    return seen.size(); \\
  }
";

pub fn run(jobs: usize) {
    let case = Case::example("vectorcombine-lane");
    let naming: Vec<OsString> =
        ["--timeout=10m".into(), "--".into()].into_iter().chain(case.command()).collect();
    println!(
        "\n| Module MB | Instructions | Seconds | Tests | Peak MB | Peak / size | Own CPU | Read MB/s | Parse all MB/s |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    let [small, large] = UNITS.map(|units| {
        let text = std::fs::read(generate(units, case.llvm)).unwrap();
        let (megabytes, scratch, start) = (text.len() as f64 / 1e6, Scratch::new(&text, "false"), Instant::now());
        let module = ir::Module::read(text).unwrap();
        let reading = megabytes / start.elapsed().as_secs_f64();
        let instructions = module.size().instructions;
        let parsing = megabytes / start.elapsed().as_secs_f64();
        drop(module);
        let timing = scratch.reduce(jobs, Some(&naming));
        let (seconds, tests, peak) = (timing.seconds, timing.number("/tests"), timing.megabytes);
        let (factor, share) = (peak / megabytes, timing.own_share());
        println!("| {megabytes:.0} | {instructions} | {seconds:.1} | {tests} | {peak:.0} | {factor:.1} | {share:.0}% | {reading:.0} | {parsing:.0} |");
        [megabytes, seconds, peak]
    });
    let [size, time, memory] = [0, 1, 2].map(|column| large[column] / small[column]);
    println!(
        "\nThe module grew {size:.1} times, the time {time:.1} times and the memory {memory:.1} times"
    );
}

/// Compiles the module, or finds it from an earlier run.
fn generate(units: usize, llvm: u32) -> PathBuf {
    let module = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("large-{units}.ll"));
    if !module.exists() {
        let (source, bitcode) = (module.with_extension("cpp"), module.with_extension("bc"));
        let calls: String = (0..units).map(|unit| format!("UNIT({unit})\n")).collect();
        std::fs::write(&source, format!("{SOURCE}{calls}")).unwrap();
        let mut clang = Command::new(llvm_tool(llvm, "clang++"));
        clang
            .args(["-c", "-emit-llvm", "-g", "-O2", "-Xclang", "-disable-llvm-passes", "-o"])
            .args([&bitcode, &source]);
        let mut link = Command::new(llvm_tool(llvm, "llvm-link"));
        link.args(["-S", "-o"]).args([&module, &bitcode, &example("vectorcombine-lane")]);
        assert!(clang.status().unwrap().success() && link.status().unwrap().success());
    }
    module
}
