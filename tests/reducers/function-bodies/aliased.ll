; An alias of a declaration is invalid, and so is the address of a block that is gone.
; keep: @table =
@table = global [2 x ptr] [ptr blockaddress(@f, %1), ptr @other]
@other = alias void (), ptr @f
define void @f() {
  br label %1
1:
  ret void
}
