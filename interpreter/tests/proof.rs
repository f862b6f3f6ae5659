//! Which promises a run leaves unproved, and the module without them.

use std::io::Write;
use std::process::{Command, Stdio};

use interpreter::{Ending, Limit, Options, Outcome, Proof, Run, prove, run, unproved, without};
use ir::Module;

const PROMISES: &str = r#"
@table = constant { [2 x i32] } zeroinitializer
@second = global ptr getelementptr inbounds inrange(-4, 4) ({ [2 x i32] }, ptr @table, i32 0, i32 0, i32 1)
declare double @cos(double) local_unnamed_addr #1
declare noalias ptr @malloc(i64) allocsize(0)
declare void @unknown()
define available_externally hidden i32 @same(i32 %x) speculatable {
  ret i32 %x
}
define i32 @puts(ptr %text) {
  ret i32 0
}
define i32 @main() #0 {
  %p = call ptr @malloc(i64 4)
  br label %loop
loop:
  %i = phi i32 [0, %0], [%next, %loop]
  %next = add i32 %i, 1
  %1 = call double @llvm.fmuladd.f64(double 0.1, double 10.0, double -1.0), !dbg !3
  %2 = fadd nsz double %1, 1.0, !fpmath !7
  %more = icmp ult i32 %next, 100
  br i1 %more, label %loop, label %done, !llvm.loop !4
done:
  %3 = call double @llvm.sin.f64(double 0.0)
  %4 = call double @cos(double %3) [ "deopt"() ]
  %known = call i1 @llvm.is.constant.i32(i32 %i)
  store i32 0, ptr %p, !made.up !8
  br i1 %more, label %never, label %end
never:
  call void @unknown(), !made.up !8
  br label %end
end:
  ret i32 0
}
declare double @llvm.fmuladd.f64(double, double, double) speculatable
attributes #0 = { nounwind "no-nans-fp-math"="true" "unsafe-fp-math"="false" }
attributes #1 = { nofree }
!1 = !DIFile(filename: "a.c", directory: "/")
!2 = distinct !DISubprogram(file: !1)
!3 = !DILocation(line: 3, column: 7, scope: !2)
!4 = distinct !{!4, !5, !6}
!5 = !{!"llvm.loop.vectorize.enable", i1 true}
!6 = !{!"llvm.loop.mustprogress"}
!7 = !{float 2.5}
!8 = !{}
"#;

fn interpret(text: &str) -> (Module, Run) {
    let module = Module::read(text.to_owned()).unwrap();
    let run = run(&module, &Options::default());
    (module, run)
}

fn printed(module: &Module) -> String {
    String::from_utf8(module.print().to_vec()).unwrap()
}

fn unproved_names(text: &str) -> Vec<String> {
    let (module, run) = interpret(text);
    assert_eq!(run.ending, Ending::Finished(0), "{text}");
    unproved(&module, &run).iter().map(|it| it.spelling()).collect()
}

fn assert_valid(text: &str) {
    let mut command = Command::new("llvm-as-22");
    command.arg("--disable-output").stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("scripts/test installs LLVM");
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}{text}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn what_ran_and_is_not_checked_is_listed() {
    let expected = r#"llvm.fmuladd nsz !fpmath llvm.loop.vectorize.enable llvm.sin deopt cos
        llvm.is.constant !made.up inrange nofree available_externally speculatable puts
        "no-nans-fp-math""#;
    let text = PROMISES.replace(
        "  ret i32 0\n}\ndeclare",
        "  %x = call i32 @same(i32 0)\n  ret i32 %x\n}\ndeclare",
    );
    assert_eq!(unproved_names(&text), Vec::from_iter(expected.split_whitespace()));
    let (module, run) = interpret(&text);
    let promises = unproved(&module, &run);
    assert_eq!(promises[0].to_string(), "the intrinsic `llvm.fmuladd` in @main (a.c:3:7)");

    let plain = printed(&without(&module, &promises));
    assert_valid(&plain);
    assert_eq!(unproved_names(&plain), [""; 0]);
    for promise in &promises {
        let one_less = printed(&without(&module, [promise]));
        assert_valid(&one_less);
        assert!(!unproved_names(&one_less).contains(&promise.spelling()), "{promise}");
    }
}

#[test]
fn the_promise_that_a_bug_needs_is_named() {
    let (module, run) = interpret(PROMISES);
    let proof = |needed: &str| {
        prove(&module, &run, |it| Ok::<_, ()>(printed(it).contains(needed))).unwrap()
    };
    for needed in ["llvm.fmuladd.f64(double 0.1", "!fpmath", "no-nans-fp-math"] {
        let Proof::Needs(promise) = proof(needed) else { panic!("{needed}") };
        assert!(needed.contains(promise.name.trim_matches('"')), "{promise}");
    }
    let Proof::Without(plain) = proof("@main") else { panic!("the bug stays") };
    let (plain, run) = interpret(&printed(&plain));
    assert!(matches!(prove(&plain, &run, |_| Err(())), Ok(Proof::AsItIs)));
}

#[test]
fn a_check_that_cannot_decide_leaves_its_promise_unproved() {
    let names = |body: &str| {
        unproved_names(&format!(
            r#"
@pool = global [8 x i8] zeroinitializer, align 4
declare ptr @malloc(i64)
define noalias ptr @pooled() {{
  ret ptr @pool
}}
define noalias ptr @wrapped() {{
  %p = call ptr @malloc(i64 4)
  ret ptr %p
}}
define i32 @main() {{
  {body}
  ret i32 0
}}
!0 = !{{}}
!1 = !{{!"root"}}
!2 = !{{!"int", !1, i64 0}}
!3 = !{{!"float", !1, i64 0}}
!4 = !{{!2, !2, i64 0}}
!5 = !{{!3, !3, i64 0}}"#
        ))
    };
    let stores =
        |tag| format!("store i32 0, ptr @pool, !tbaa !4\n store i32 0, ptr @pool, !tbaa {tag}");
    assert_eq!(names(&stores("!5")), ["!tbaa", "!tbaa"]);
    assert_eq!(names(&stores("!4")), [""; 0]);
    assert_eq!(names("%p = call ptr @pooled()"), ["noalias"]);
    assert_eq!(names("%p = call ptr @wrapped()\n store i32 0, ptr %p"), [""; 0]);
    assert_eq!(names("%x = load i32, ptr @pool, !invariant.load !0"), ["!invariant.load"]);
}

#[test]
fn a_few_choices_are_all_tried() {
    let program = |status: &str| {
        format!(
            "define i32 @main() {{
               %known = call i1 @llvm.is.constant.i32(i32 0)
               %x = zext i1 %known to i32
               ret i32 {status}
             }}"
        )
    };
    assert_eq!(unproved_names(&program("0")), [""; 0]);
    let (module, run) = interpret(&program("%x"));
    assert_eq!(run.allowed, [0, 1].map(|status| Outcome { status, output: Vec::new() }));
    let settled = without(&module, &unproved(&module, &run));
    assert_eq!(interpret(&printed(&settled)).1.ending, Ending::Finished(0));
}

#[test]
fn a_huge_allocation_is_named() {
    let (_, run) = interpret(
        "declare ptr @malloc(i64)
         define i32 @main() {
           %p = call ptr @malloc(i64 1152921504606846976)
           ret i32 0
         }",
    );
    assert_eq!(run.ending, Ending::OverLimit(Limit::Memory));
    let said = run.exhausted.unwrap().to_string();
    assert!(said.starts_with("an allocation is so large") && said.contains("@malloc"), "{said}");
}
