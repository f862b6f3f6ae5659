declare i8 @g(i8)
declare void @h()
define i8 @f(i8 %x) {
  %y = call i8 @g(i8 %x)
  ret i8 %y
}
define amdgpu_kernel void @kernel() {
  call void @h()
  ret void
}
