; The failure needs the callee too, and names a clone.
; function: caller.resume
; keep: mul
define i8 @leaf(i8 %x) {
  %y = mul i8 %x, 3
  ret i8 %y
}
define i8 @caller(i8 %x) {
  %y = call i8 @leaf(i8 %x)
  ret i8 %y
}
define void @other() {
  ret void
}
