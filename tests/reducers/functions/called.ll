; Calls go with the callee; other uses become null.
; keep: store
@llvm.used = appending global [2 x ptr] [ptr @f, ptr @g]
declare i8 @g()
define i8 @f(ptr %p) {
  %x = call i8 @g()
  store ptr @g, ptr %p
  ret i8 %x
}
