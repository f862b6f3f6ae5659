; An argument is better than null, and a struct's field index is not free.
; keep: getelementptr
; keep: store
define void @f(i64 %i) {
  %q = getelementptr { i8, i8 }, ptr null, i64 %i, i32 1
  store i8 poison, ptr %q
  ret void
}
