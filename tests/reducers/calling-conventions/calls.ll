declare fastcc void @g()
define coldcc void @f(ptr %p) {
  call fastcc void @g()
  call cc 10 void %p()
  ret void
}
