//! Edits the MIR that llc writes at several stages of several targets.

mod machine;

use bstr::ByteSlice;
use ir::Cleanup;
use ir::mir::{Edit, File};
use rayon::prelude::*;
use reducers::{Document, Tactic};

const PROGRAM: &str = include_str!("machine/program.ll");

const X86: &str = "-mtriple=x86_64-linux-gnu";
const AARCH64: &str = "-mtriple=aarch64-linux-gnu";
const RISCV: &str = "-mtriple=riscv64 -mattr=+m,+d";
const AMDGPU: &str = "-mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a";
const THUMB: &str = "-mtriple=thumbv7-linux-gnueabihf";

const SAMPLES: [(u32, &str, &str); 12] = [
    (22, X86, "-stop-after=finalize-isel"),
    (19, X86, "-stop-after=machine-scheduler"),
    (22, X86, "-stop-after=block-placement -simplify-mir"),
    (22, AARCH64, "-global-isel -stop-after=irtranslator"),
    (19, AARCH64, "-global-isel -stop-after=regbankselect"),
    (22, AARCH64, "-stop-after=virtregrewriter"),
    (16, AARCH64, "-stop-after=aarch64-expand-pseudo"),
    (22, RISCV, "-stop-after=prologepilog"),
    (22, AMDGPU, "-stop-after=finalize-isel"),
    (22, AMDGPU, "-stop-after=machine-scheduler"),
    (22, AMDGPU, "-stop-after=si-post-ra-bundler"),
    (22, THUMB, "-stop-after=postmisched"),
];

fn compiled((version, target, stop): (u32, &str, &str)) -> Vec<u8> {
    let private = "%slot = alloca [8 x i32], addrspace(5)\n%buffer = addrspacecast ptr addrspace(5) %slot to ptr";
    let program = match target {
        AMDGPU => PROGRAM.replace("%buffer = alloca [8 x i32]", private),
        _ => PROGRAM.to_owned(),
    };
    let text = machine::llc(version, &format!("{target} {stop}"), program.as_bytes()).unwrap();
    // llc cannot read back the index that it writes here.
    bstr::concat(text.lines_with_terminator().filter(|line| !line.contains_str("scavengeFI")))
}

#[test]
fn prints_back_byte_for_byte() {
    for sample in SAMPLES {
        let text = compiled(sample);
        let with_crlf = String::from_utf8_lossy(&text).replace('\n', "\r\n").into_bytes();
        let (plain, windows) =
            (File::read(text.clone()).unwrap(), File::read(with_crlf.clone()).unwrap());
        assert!(plain.print() == text && windows.print() == with_crlf, "{sample:?}");
        assert_eq!(plain.counts().functions, 2, "{sample:?}");
        let tidy = |file: File| file.apply([&Edit::Layout], Cleanup::Minimal).print();
        assert!(tidy(plain) == tidy(windows), "{sample:?}");
    }
}

/// Takes every `stride`th edit of each tactic in turn, building on the candidates that verify.
/// Returns how many there were, and the complaints about the others.
fn walk(sample: (u32, &str, &str), stride: usize, builds_on: bool) -> (usize, Vec<String>) {
    let (version, target, _) = sample;
    let mut file = File::read(compiled(sample)).unwrap();
    file.is_target_given = true;
    assert_eq!(machine::verify(version, target, &file.print()), Ok(()), "{sample:?}");
    let (mut candidates, mut complaints) = (0, Vec::new());
    // Fine before coarse, so that something is left for each reducer.
    for reducer in File::REDUCERS.iter().rev() {
        for tactic in reducer.tactics.iter().rev() {
            let (Tactic::Together(propose) | Tactic::Apart(propose)) = tactic else { continue };
            let edits = propose(&file);
            let chosen: Vec<&Edit> = edits.iter().step_by(stride).collect();
            if chosen.is_empty() {
                continue;
            }
            let candidate = file.apply(chosen, Cleanup::Thorough);
            let text = candidate.print();
            candidates += 1;
            match machine::verify(version, target, &text) {
                Ok(()) if builds_on => file = candidate,
                Ok(()) => {}
                Err(complaint) => {
                    let is_telling =
                        |line: &&str| line.starts_with(['*', '-']) || line.contains("rror");
                    let lines: Vec<_> = complaint.lines().filter(is_telling).take(5).collect();
                    complaints.push(format!("{sample:?}, {}: {}", reducer.name, lines.join("\n")));
                }
            }
        }
    }
    (candidates, complaints)
}

fn assert_verify(percent: usize, walks: impl ParallelIterator<Item = (usize, Vec<String>)>) {
    let (counts, complaints): (Vec<_>, Vec<_>) = walks.unzip();
    let (total, complaints) = (counts.iter().sum::<usize>(), complaints.concat());
    println!("{} of {total} candidates are invalid", complaints.len());
    assert!(counts.iter().all(|count| *count > 15), "too few candidates: {counts:?}");
    assert!((total - complaints.len()) * 100 >= total * percent, "{}", complaints.join("\n\n"));
}

#[test]
fn candidates_pass_the_machine_verifier() {
    assert_verify(100, SAMPLES.into_par_iter().map(|sample| walk(sample, 3, true)));
}

#[test]
#[ignore = "runs llc about a thousand times"]
fn candidates_of_other_shapes_pass_the_machine_verifier() {
    let shapes = [(1, false), (2, false), (5, true)];
    // AMDGPU's whole-wave spills read registers that only the function's YAML fields define.
    assert_verify(
        99,
        SAMPLES
            .into_par_iter()
            .flat_map(|it| shapes.map(|(stride, builds_on)| walk(it, stride, builds_on))),
    );
}
