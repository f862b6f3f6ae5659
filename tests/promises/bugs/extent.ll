target triple = "x86_64"

define i128 @set_block(ptr %e, i32 %block) {
  %old = load i128, ptr %e, align 16
  %rest = and i128 %old, -4294967296
  %wide = zext i32 %block to i128
  %new = or i128 %rest, %wide
  store i128 %new, ptr %e, align 16
  ret i128 %new
}
