; Offsets follow their element, by index or by bytes.
; keep: i32 30
; keep: b\00
@v = constant [4 x i32] [i32 10, i32 20, i32 30, i32 40]
@s = constant [3 x i8] c"ab\00"
define i32 @f() {
  %q = getelementptr i8, ptr @v, i64 8
  %x = load i32, ptr getelementptr ([4 x i32], ptr @v, i64 0, i64 2)
  ret i32 %x
}
