//! What a compiler's customer sends in place of a reproducer.

use crate::common::{Expect, Folder, assert_contains, printed, tool};

const HIP: &str = "clang-22 -O3 -nogpuinc -nogpulib --offload-arch=gfx90a --cuda-device-only";
const CULPRIT: &str = "amdgpu-late-codegenprepare";

#[test]
fn an_offload_bundle_is_unpacked() {
    let folder = Folder::new();
    folder.input("channels.hip");
    let bundle = format!("{HIP} --offload-arch=gfx906 --gpu-bundle-output -emit-llvm channels.hip");
    folder.line(&format!("{bundle} -c -o k.bc")).exits(0);
    folder.line(&format!("{bundle} -S -o k.ll")).exits(0);
    let bug = folder.report(&mut folder.line("repro -o bug k.bc -- llc-22"));
    assert_eq!(bug.json["culprit"]["pass"], CULPRIT);
    assert_contains(bug.read("report.md"), "in an offload bundle");
    folder.line("repro -o other k.ll -- opt-22 -passes=sroa").says(2, "gfx906: ");
    folder.line("repro -o other k.ll -- llc-22 -mcpu=gfx1100").says(1, "no IR for the target");
    folder.line("reduce k.bc -- llc-22").says(1, "clang-offload-bundler --unbundle --type=bc");
}

#[test]
fn a_crash_script_does_without_its_senders_device_libraries_if_it_can() {
    let folder = Folder::new();
    folder.input("channels.hip");
    let script = |triple: &str| {
        let job = format!(
            "/opt/sdk/bin/clang -cc1 -triple {triple} -aux-triple x86_64-linux-gnu -O3 -S \
             -fcuda-is-device -mlink-builtin-bitcode /opt/sdk/ocml.bc -x hip channels.hip"
        );
        let words: String = job.split(' ').map(|it| format!(" \"{it}\"")).collect();
        folder.write("k.sh", format!("# Crash reproducer for clang version 22.1.8\n{words}\n"))
    };
    script("amdgcn-amd-amdhsa -target-cpu gfx90a");
    let bug = folder.report(&mut folder.line("repro -o bug k.sh"));
    assert_contains(bug.read("report.md"), "which the crash script names: ocml.bc");
    assert_eq!(bug.json["origin"]["target"], "amdgcn-amd-amdhsa gfx90a");
    script("nvptx64-nvidia-cuda");
    folder.line("repro -o other k.sh").says(1, "not here: ocml.bc");
}

#[test]
fn a_folder_of_saved_temporaries_gives_the_report() {
    let folder = Folder::new();
    folder.input("channels.hip");
    folder.write("temps/notes.txt", "it crashes\n");
    let save = format!("{HIP} -save-temps=obj -c channels.hip -o temps/k.o");
    assert!(!folder.line(&save).output().unwrap().status.success());
    assert_contains(folder.line("repro -o bugs temps").text(), CULPRIT);
}

#[test]
fn a_device_link_gets_the_report_of_a_compile() {
    let folder = Folder::new();
    folder.input("channels.ll");
    folder.command(tool(22, "llvm-as")).args(["channels.ll", "-o", "k.bc"]).exits(0);
    let bug = folder.report(&mut folder.line("repro -o bug -- ld.lld-22 -shared k.bc -o k.so"));
    assert_eq!(bug.json["culprit"]["pass"], CULPRIT);
    assert!(!bug.passes_lit(22));
}

#[test]
fn a_pasted_log_is_read_and_answered_with_what_to_ask_for() {
    let folder = Folder::new();
    folder.input("flush.hip");
    let compile =
        "clang-22 -x hip --offload-arch=gfx942 --cuda-device-only -nogpulib -nogpuinc -O3";
    let log = printed(&folder.line(&format!("{compile} -S flush.hip")).output().unwrap());
    folder.write("mail.txt", log.lines().map(|it| format!("> {it}\r\n")).collect::<String>());
    for part in ["is a compiler's log", "Cannot select", "Ask for the files that clang saved"] {
        folder.line("repro -o bug --llvm 22 mail.txt").says(1, part);
    }
    // An error in the backend is tried on the other clangs, as a crash is.
    let bug = folder.report(&mut folder.line(&format!("repro -o bug -- {compile} -S flush.hip")));
    assert_eq!(bug.verdict(19), "good");
}

#[test]
fn a_sanitizer_of_a_clang_that_prints_no_pipeline_is_run_in_opt() {
    let folder = Folder::new();
    folder.input("stereo.c");
    let flags =
        "--target=aarch64-linux-gnu -march=armv8-a+sve -ffreestanding -O2 -fsanitize=memory";
    let repro = format!("repro -o bug --max-time 1ms -- clang-16 {flags} -c stereo.c");
    let bug = folder.report(&mut folder.line(&repro));
    assert_eq!(
        (&bug.json["command"][0], &bug.json["culprit"]["pass"]),
        (&"opt".into(), &"msan".into())
    );
}
