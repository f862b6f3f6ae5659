; keep: call void @plain()
declare void @plain()
declare void @llvm.assume(i1)
declare void @wide(i8, ptr)
define i8 @f(i1 %c, ptr %p) {
  call void @plain()
  call void @llvm.assume(i1 %c)
  call void @wide(i8 1, ptr %p)
  ret i8 0
}
