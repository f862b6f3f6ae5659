; keep: mul
define i8 @f(i1 %c, i8 %x) {
entry:
  br i1 %c, label %left, label %right
left:
  %a = add i8 %x, 1
  br label %join
right:
  %b = mul i8 %x, 3
  br label %join
join:
  %r = phi i8 [ %a, %left ], [ %b, %right ]
  ret i8 %r
}
define i8 @caller(i1 %c) {
  %r = call i8 @f(i1 %c, i8 7)
  %s = sub i8 0, %r
  ret i8 %s
}
