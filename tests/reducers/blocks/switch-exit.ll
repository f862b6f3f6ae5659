; The default goes where a case does.
; keep: i8 1, label
; keep: call void @f
define void @f(i8 %x) {
entry:
  switch i8 %x, label %exit [
    i8 1, label %loop
  ]
loop:
  call void @f(i8 0)
  br label %loop
exit:
  ret void
}
