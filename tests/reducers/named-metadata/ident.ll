; keep: !needed
!llvm.ident = !{!0}
!needed = !{!1}
!0 = !{!"cc"}
!1 = !{}
