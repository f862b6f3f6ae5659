; keep: call
; keep: i1 true
define i8 @f(i8 %x) {
  %y = call i8 @llvm.ctlz.i8(i8 %x, i1 true)
  ret i8 %y
}
declare i8 @llvm.ctlz.i8(i8, i1 immarg)
