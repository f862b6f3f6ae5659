define void @f(ptr %p, ptr %q, i8 %x) {
  %a = add i8 %x, 1
  store i8 %a, ptr %p
  %b = zext i8 %x to i16
  store i16 %b, ptr %q
  %c = mul i8 %x, %x
  store i8 %c, ptr %q
  ret void
}
