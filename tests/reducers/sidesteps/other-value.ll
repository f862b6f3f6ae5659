; keep: sub i8
; keep: %a = add
define i8 @f(i8 %x, i8 %y) {
  %b = mul i8 %y, 3
  %a = add i8 %x, 1
  %r = sub i8 %b, %a
  ret i8 %r
}
