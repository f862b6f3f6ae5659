; The phi loses the entry of the block that is cut off.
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
