; keep: %b = mul i8 %a, %
; keep: %a = load i8, ptr %p
; keep: ret i8 %b
define i8 @f(ptr %p, i8 %x) {
  %a = load i8, ptr %p
  %b = mul i8 %a, %x
  ret i8 %b
}
