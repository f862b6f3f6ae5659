; keep: @_Z6needlev
; keep: %wanted
%struct.Long = type { i8 }
$_Z3fooi = comdat any
@.str = global %struct.Long zeroinitializer
declare void @_Z6needlev() #7
define i8 @_Z3fooi(i8, ptr %wanted) comdat {
  add i8 %0, 1
  br label %"the end"
"the end":
  call void @_Z6needlev(), !mine !41
  ret i8 %2
}
attributes #7 = { cold }
!41 = !{}
