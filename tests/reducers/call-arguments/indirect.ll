; keep: i16 2
declare void @g(i8, ...)
define void @f(ptr %callee) {
  call void %callee(i8 1, i16 2, i32 3)
  call void (i8, ...) @g(i8 1, i32 3)
  ret void
}
