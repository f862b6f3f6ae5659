; keep: ptr @a
; keep: ptr @b
@a = external global i8
@b = external global i8
@first = global [2 x ptr] [ptr @a, ptr null]
@second = global [2 x ptr] [ptr null, ptr @b]
