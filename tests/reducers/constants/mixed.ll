; keep: i8 3
@v = global [3 x i8] [i8 1, i8 3, i8 9]
define ptr @f(i32 %x) {
  %y = add i32 %x, 1000000
  ret ptr getelementptr (i8, ptr @v, i64 1)
}
