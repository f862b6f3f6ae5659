; keep: load i8, ptr addrspace(3)
define i8 @f(ptr addrspace(1) %p, ptr addrspace(3) %q) {
  %flat = addrspacecast ptr addrspace(1) %p to ptr
  %x = load i8, ptr addrspace(3) %q
  store i8 %x, ptr %flat
  ret i8 %x
}
