declare i8 @g(ptr)
define i8 @f(ptr %p) {
  %x = call i8 @g(ptr %p)
  %y = sdiv exact i8 %x, 3
  ret i8 %y
}
