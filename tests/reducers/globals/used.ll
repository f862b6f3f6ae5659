; keep: store
; keep: @kept
@gone = global i8 0
@kept = global ptr @gone
define void @f() {
  store i8 1, ptr getelementptr (i8, ptr @gone, i64 1)
  ret void
}
