; A range has a fixed shape; a node of an unknown kind has none.
; keep: "needed"
define i8 @f(ptr %p) {
  %x = load i8, ptr %p, !range !0, !mine !1
  ret i8 %x
}
!0 = !{i8 0, i8 2}
!1 = distinct !{!"first", !"needed", !2}
!2 = !{i32 1}
