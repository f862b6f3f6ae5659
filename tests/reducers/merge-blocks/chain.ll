define i8 @f(i8 %x) {
entry:
  br label %middle
middle:
  %y = phi i8 [ %x, %entry ]
  br label %loop
loop:
  %z = phi i8 [ %y, %middle ], [ 0, %loop ]
  br label %loop
}
