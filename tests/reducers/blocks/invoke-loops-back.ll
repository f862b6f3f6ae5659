; keep: invoke void @g(i8 1)
; keep: invoke void @g(i8 2)
; keep: landingpad
declare void @g(i8)
define void @f() personality ptr null {
entry:
  invoke void @g(i8 1) to label %next unwind label %pad
next:
  invoke void @g(i8 2) to label %exit unwind label %pad
exit:
  ret void
pad:
  %e = landingpad i8 cleanup
  ret void
}
