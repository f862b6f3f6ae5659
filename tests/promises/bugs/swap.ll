target triple = "x86_64-pc-linux-gnu"

define i32 @narrow(i32 %word) noinline {
  %low = lshr i32 %word, 8
  %high = shl i32 %word, 8
  %both = or i32 %low, %high
  %short = trunc i32 %both to i16
  %wide = sext i16 %short to i32
  ret i32 %wide
}

define i32 @main() {
  %swapped = call i32 @narrow(i32 670993)
  %is_wrong = icmp ne i32 %swapped, 6973
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
