; keep: i8 2, label
define i8 @f(i8 %x) {
entry:
  switch i8 %x, label %other [
    i8 1, label %exit
    i8 2, label %exit
    i8 3, label %other
  ]
other:
  br label %exit
exit:
  %r = phi i8 [ 1, %entry ], [ 1, %entry ], [ 0, %other ]
  ret i8 %r
}
