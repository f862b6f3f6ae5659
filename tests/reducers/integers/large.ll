define i32 @f(i32 %x) {
  %y = add i32 %x, 1000000
  ret i32 %y
}
