; An atomic access must state its alignment.
@v = global i8 0, align 16
define void @f(ptr align 4 %p) align 8 {
  store i8 1, ptr %p, align 4
  store atomic i8 1, ptr %p release, align 1
  ret void
}
