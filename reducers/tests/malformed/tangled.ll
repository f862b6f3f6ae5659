%t = type { %t, [18446744073709551615 x %t] }
@a = alias i8, ptr @b
@b = alias i8, ptr @a
define i8 @f(i8 %x, i8 %x) {
  %y = add i8 %z, %y
  %z = phi i8 [ %y, %nowhere ], [ ]
  %s = shufflevector <0 x i8> %y, <2 x i0> poison, <9 x i32> <i32 -1>
  call void @f(, ) [ "" (
  switch i8 %x, label %l [ i8 1
l:
l:
  br label %l
  ret
}
!0 = !{!0, !1
