; The exit goes, as its predecessor can return to the outer loop.
; keep: br i1 %c, label %inner
; keep: br i1 %d, label %inner
define void @f(i1 %c, i1 %d) {
entry:
  br label %outer
outer:
  %i = phi i8 [ 1, %entry ], [ 2, %outer ]
  br i1 %c, label %inner, label %outer
inner:
  br i1 %d, label %inner, label %exit
exit:
  ret void
}
