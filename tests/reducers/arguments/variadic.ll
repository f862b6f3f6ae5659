; keep: i16 2
declare void @g(i8, i16, i32, ...)
define void @f(i64 %unused) {
  call void (i8, i16, i32, ...) @g(i8 1, i16 2, i32 3, i64 4)
  ret void
}
