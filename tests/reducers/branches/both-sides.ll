; Both calls are needed, and the branch between them is not.
; keep: call void @left
; keep: call void @right
define void @f(i1 %c) {
entry:
  br i1 %c, label %a, label %b
a:
  call void @left()
  br label %join
b:
  call void @right()
  br label %join
join:
  ret void
}

declare void @left()
declare void @right()
