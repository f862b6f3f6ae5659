declare void @first(i8)
declare void @second(i8)
define void @f(ptr %p) {
  call void @first(i8 1)
  call void @second(i8 2)
  call void %p(i8 3)
  call void null()
  ret void
}
