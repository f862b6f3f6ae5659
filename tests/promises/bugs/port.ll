define i32 @f(i32 noundef %x) {
  %v0 = call i32 @llvm.smax.i32(i32 %x, i32 0)
  %v1 = and i32 %v0, 65535
  %v2 = icmp eq i32 %v1, %x
  %v3 = select i1 %v2, i32 %v0, i32 0
  %v4 = and i32 %v3, 1
  ret i32 %v4
}

declare i32 @llvm.smax.i32(i32, i32)
