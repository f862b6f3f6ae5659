; keep: mul
define i8 @f(i8 %x) {
  %slot = alloca i8
  store i8 %x, ptr %slot
  %y = load i8, ptr %slot
  %z = mul i8 %y, %y
  ret i8 %z
}
