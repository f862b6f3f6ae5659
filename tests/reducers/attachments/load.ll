; keep: !noundef
define i8 @f(ptr %p) !mine !1 {
  %x = load i8, ptr %p, !range !0, !noundef !1
  ret i8 %x
}
!0 = !{i8 0, i8 2}
!1 = !{}
