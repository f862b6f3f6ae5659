; Values that are not connected change apart.
; keep: mul i64
define i128 @f(i64 %x, i64 %y, double %z, ptr %p) {
  %a = mul i64 %x, %x
  %b = add i64 %y, 4294967297
  %c = zext i64 %b to i128
  %d = fadd double %z, 2.5
  store double %d, ptr %p
  ret i128 %c
}
