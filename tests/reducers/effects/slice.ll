; What only the removed store needed goes with it, and unnamed values are renumbered.
; keep: mul
define void @f(ptr %0, i8 %1, i8 %2) {
  %4 = add i8 %1, 1
  store i8 %4, ptr %0
  %5 = mul i8 %2, %2
  ret void
}
