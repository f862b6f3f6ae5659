; The index follows its field.
%triple = type { i8, i16, i32 }
@v = global [2 x %triple] [%triple { i8 1, i16 2, i32 3 }, %triple { i8 4, i16 5, i32 6 }]
; keep: i32 6
define ptr @f(ptr %p) {
  %q = getelementptr %triple, ptr %p, i64 0, i32 2
  ret ptr %q
}
