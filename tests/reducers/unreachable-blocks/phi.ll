define i8 @f() {
entry:
  br label %exit
dead:
  br label %exit
exit:
  %r = phi i8 [ 1, %entry ], [ 2, %dead ]
  ret i8 %r
}
