//! The measures, the table and the hazards, on text that no LLVM has to make.

use std::io::Write;
use std::process::{Command, Stdio};

use ir::{Module, Space, Symbol};

use super::hazards::Allowed;
use super::measure::Measure;
use super::output::{Language, Output};
use super::pair::least_gap;
use super::table::{self, Question};
use crate::report::Scrubber;

const X86: &str = "\t.globl\tff # -- Begin function ff
\tcallq\tf
 # -- End function
\t.globl\tf # -- Begin function f
f: # @f
\t.cfi_startproc
\tmovq\t%rdi, -8(%rsp) # 8-byte Spill
\tleaq\t4(%rdi), %rax
.LBB0_1: # %loop
 # =>This Inner Loop Header: Depth=1
\tvpaddd\t(%rdi,%rax,4), %ymm0, %ymm0
\taddsd\t%xmm1, %xmm2
# %bb.2: #   in Loop: Header=BB0_1 Depth=1
\tincl\t(%rsi)
\tcmpl\t$0, (%rsi)
\tjne\t.LBB0_1
# %bb.3:
\tcallq\tg@PLT
\tmovq\t-8(%rsp), %rdi # 8-byte Reload
\tjmp\th # TAILCALL
 # -- End function
\tnop
";
const AARCH64: &str = "\t.globl\tf // -- Begin function f
\tldr\tq0, [x0]
\tadd\tv0.4s, v0.4s, v0.4s
\tfadd\td1, d1, d2
\tstp\tx1, x2, [sp] // 16-byte Folded Spill
\tb\t.LBB0_1
\tbl\tg
\tb\th
 // -- End function
";
const AMDGPU: &str = "\t.globl\tf ; -- Begin function f
\tglobal_load_dword v1, v0, s[0:1]
\tds_write_b32 v0, v1
\ts_endpgm
 ; -- End function
; NumVgprs: 9
; TotalNumVgprs: 12
; ScratchSize: 16
; Occupancy: 8
\t.globl\tg ; -- Begin function g
 ; -- End function
; NumVgprs: 99
";
const IR: &str = "define void @ff() {
  call void @f()
}
define void @\"f\"(ptr %p) {
  call void @llvm.lifetime.start.p0(i64 4, ptr %p)
  %v = load <4 x i32>, ptr %p
    #dbg_value(<4 x i32> %v, !1)
  %r = tail call i32 @g()
  switch i32 %r, label %a [
    i32 0, label %a
  ]
a:
  store i32 %r, ptr %p
  ret void
}
declare <4 x i32> @h()
";

fn output(text: &str) -> Output {
    let language = if text.starts_with("define") { Language::Ir } else { Language::Assembly };
    Output { language, text: text.into(), optimised: None }
}

/// What a report's script says, which must be what we say.
fn count(measure: &Measure, text: &str, function: &str) -> Option<u64> {
    let output = output(text);
    let own = output.function(function).and_then(|it| measure.of(&it));
    let script = measure.script(function, output.language, &Scrubber::default())?;
    let mut shell = Command::new("sh");
    shell.args(["-c", &script]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = shell.spawn().unwrap();
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert_eq!(String::from_utf8_lossy(&ended.stdout).trim().parse().ok(), own, "{}", measure.name);
    assert_eq!(ended.status.code(), Some(if own.is_some() { 0 } else { 2 }));
    own
}

#[test]
fn each_measure_counts_one_function_as_its_script_does() {
    // instructions, loop-instructions, calls, loads, stores, spills, registers, vector-instructions
    for (text, expected) in [
        (X86, "10 5 2 4 2 1 - 1"),
        (AARCH64, "7 0 2 1 1 1 - 2"),
        (AMDGPU, "3 0 0 1 1 0 12 0"),
        (IR, "5 - 1 1 1 - - 1"),
    ] {
        let shown = |it: &Measure| count(it, text, "f").map_or("-".into(), |it| it.to_string());
        assert_eq!(
            Vec::from_iter(Measure::all_named().iter().map(shown)).join(" "),
            expected,
            "{text}"
        );
    }
}

#[test]
fn a_pattern_and_a_name_stay_text() {
    let measure: Measure = r"fewer:j(ne|mp)\s|'$(exit 7)`".parse().unwrap();
    assert_eq!(count(&measure, X86, "f"), Some(2));
    assert_eq!(count(&measure, &X86.replace("function f\n", "function $(f)'\n"), "$(f)'"), Some(2));
    assert_eq!(count(&measure, X86, "absent"), None);
    assert!("more:(".parse::<Measure>().is_err() && "size".parse::<Measure>().is_err());
}

#[test]
fn the_table_starts_with_the_worst_loss_that_buys_nothing() {
    let assembly = |functions: &[(&str, usize, usize)]| {
        let function = |(name, adds, calls): &(&str, usize, usize)| {
            let code = "\taddl\t$1, %eax\n".repeat(*adds) + &"\tcallq\tg\n".repeat(*calls);
            format!("# -- Begin function {name}\n{code}# -- End function\n")
        };
        output(&functions.iter().map(function).collect::<String>())
    };
    let old = assembly(&[
        ("tiny", 1, 0),
        ("inlined", 9, 1),
        ("doubled", 20, 0),
        ("shorter", 9, 0),
        ("", 1, 0),
    ]);
    let new = assembly(&[
        ("tiny", 2, 0),
        ("inlined", 40, 0),
        ("doubled", 40, 0),
        ("shorter", 8, 0),
        ("", 99, 0),
        ("added", 99, 0),
    ]);
    let question = Question { measures: Measure::all_named(), function: None };
    let table = question.table(&old, &new);
    assert_eq!(
        Vec::from_iter(table.rows.iter().map(|it| &*it.function)),
        ["doubled", "inlined", "tiny"]
    );
    assert_eq!(table.compared, 4);
    assert!(question.table(&new, &new).rows.is_empty());
}

#[test]
fn a_kernel_has_its_occupancy_and_scratch_beside_its_registers() {
    let outputs = [output(AMDGPU), output(&AMDGPU.replace(": 12", ": 70").replace(": 8", ": 7"))];
    let rows = Question { measures: Measure::all_named(), function: None }
        .table(&outputs[0], &outputs[1])
        .rows;
    let text = table::text(&rows, &outputs, &["old".into(), "new".into()]);
    assert!(
        text.ends_with("registers   12   70  f (occupancy 8 -> 7, scratch 16 -> 16 bytes)"),
        "{text}"
    );
}

#[test]
fn a_third_of_the_gap_must_stay() {
    assert_eq!([1, 2, 3, 7, 59].map(least_gap), [1, 2, 2, 3, 20]);
}

#[test]
fn a_candidate_may_have_only_the_hazards_of_the_input() {
    let module = |body: &str| {
        Module::read(format!(
            "define i32 @f(ptr %p, i32 %x, i1 %c) {{\n{}\n}}\n",
            body.replace("; ", "\n")
        ))
        .unwrap()
    };
    let allowed = |body| Allowed::of(&module(body), Symbol::unquoted(Space::Global, b"f"));
    let sound = allowed("%v = load i32, ptr %p; ret i32 %v");
    assert!(sound.covers(&module("%n = icmp eq ptr %p, null; %v = shl i32 %x, 31; ret i32 %v")));
    for body in [
        "%q = getelementptr i8, ptr null, i32 %x; %v = load i32, ptr %q; ret i32 %v",
        "%q = select i1 %c, ptr %p, ptr poison; store i32 0, ptr %q; ret i32 0",
        "%a = alloca i32; %v = load i32, ptr %a; ret i32 %v",
        "%v = udiv i32 %x, 0; ret i32 %v",
        "%v = shl i32 %x, 32; ret i32 %v",
        "%v = add i32 1, 2; ret i32 %v",
        "ret i32 undef",
        "e:; br label %l; l:; %i = phi i32 [ 1, %e ], [ %n, %l ]; %n = add i32 %i, 1; %d = icmp eq i32 0, %i; ret i32 0",
        "e:; br label %l; l:; %i = phi i32 [ 0, %e ], [ %n, %l ]; %n = add i32 %i, 1; %d = icmp eq i32 %n, 0; ret i32 0",
        "unreachable",
        "br label %l; l:; br label %l",
        "br i1 true, label %l, label %l; l:; ret i32 0",
    ] {
        assert!(!sound.covers(&module(body)), "{body}");
        assert!(allowed(body).covers(&module(body)), "{body}");
    }
}

#[test]
fn vectors_that_are_folded_away_and_functions_that_llvm_numbers_are_no_loss() {
    let rows = |name: &str, new: &str| {
        let function =
            |code: &str| output(&format!("# -- Begin function {name}\n{code}# -- End function\n"));
        let question =
            Question { measures: vec!["vector-instructions".parse().unwrap()], function: None };
        question.table(&function("\tpaddd\t%xmm0, %xmm1\n"), &function(new)).rows.len()
    };
    let scalar = "\taddl\t%eax, %ecx\n";
    assert_eq!([rows("f", ""), rows("f", scalar), rows("OUTLINED_FUNCTION_2", scalar)], [0, 1, 0]);
}
