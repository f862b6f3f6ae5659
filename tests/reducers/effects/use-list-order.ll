; The order shrinks with the uses.
; keep: store i8 1
; keep: store i8 2
define void @f(ptr %p) {
  store i8 1, ptr %p
  store i8 2, ptr %p
  store i8 3, ptr %p
  ret void
  uselistorder ptr %p, { 1, 2, 0 }
}
