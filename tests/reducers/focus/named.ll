; Only the named function keeps its body.
; function: second
; keep: mul
define i8 @first(i8 %x) {
  %y = mul i8 %x, 3
  ret i8 %y
}
define i8 @second(i8 %x) {
  %y = mul i8 %x, 5
  ret i8 %y
}
