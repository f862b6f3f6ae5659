; keep: @kept = internal
@declared = internal unnamed_addr constant [2 x i8] c"a\00", align 1
@kept = internal global { i8, ptr } { i8 1, ptr @declared }
define ptr @f() {
  ret ptr @declared
}
