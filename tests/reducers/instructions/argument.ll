; Callers pass zero for the new argument.
; keep: mul i8 %y, %y
define i8 @f(ptr %p) {
  %y = load i8, ptr %p
  %z = mul i8 %y, %y
  ret i8 %z
}
define void @caller(ptr %p) {
  call i8 @f(ptr %p)
  ret void
}
