; keep: "needed"
declare void @g()
define void @f(i8 %x) {
  call void @g() [ "first"(i8 %x), "needed"(), "last"(i8 1) ]
  call void @g() [ "deopt"(), "other"() ]
  ret void
}
