; A lifetime marker needs the alloca itself.
; keep: store
define void @f() {
  %slot = alloca i8
  call void @llvm.lifetime.start.p0(ptr %slot)
  store i8 1, ptr %slot
  ret void
}
declare void @llvm.lifetime.start.p0(ptr)
