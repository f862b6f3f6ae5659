; llvm: 13
; keep: load
%pair = type { i8, i32 }
define i32 @f(%pair* %p) {
  %field = getelementptr %pair, %pair* %p, i64 0, i32 1
  %x = load i32, i32* %field
  ret i32 %x
}
