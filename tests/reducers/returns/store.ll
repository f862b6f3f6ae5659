; keep: mul
; keep: i8 %y
define void @f(ptr %p, i8 %x) {
  %y = mul i8 %x, %x
  store i8 %y, ptr %p
  ret void
}
define void @caller() {
  tail call void @f(ptr null, i8 1)
  ret void
}
