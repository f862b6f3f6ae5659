define i8 @f(i1 %c, i8 %x) {
entry:
  %y = mul i8 %x, %x
  %z = add i8 %y, 1
  br i1 %c, label %uses, label %other
uses:
  ret i8 %z
other:
  ret i8 0
}
