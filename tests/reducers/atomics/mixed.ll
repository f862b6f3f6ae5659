define void @f(ptr %p) {
  store atomic i8 1, ptr %p syncscope("agent") release, align 1
  cmpxchg ptr %p, i8 0, i8 1 seq_cst acquire
  fence syncscope("singlethread") seq_cst
  ret void
}
