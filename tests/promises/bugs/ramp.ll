target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

@format = constant [4 x i8] c"%f\0A\00"

define i32 @main() {
entry:
  br label %loop

loop:
  %level = phi float [ 16777200.0, %entry ], [ %next, %loop ]
  %wide = fpext float %level to double
  %printed = call i32 (ptr, ...) @printf(ptr @format, double %wide)
  %next = fadd float %level, 35.0
  %goes_on = fcmp olt float %next, 16777300.0
  br i1 %goes_on, label %loop, label %end

end:
  ret i32 0
}

declare i32 @printf(ptr, ...)
