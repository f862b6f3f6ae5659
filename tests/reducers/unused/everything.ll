; Unnamed globals are renumbered.
%unused = type { i8 }
@0 = private constant i8 1
@1 = private constant i8 2
@named = global ptr @0
@llvm.used = appending global [1 x ptr] [ptr @named]
declare void @never() #0
define ptr @f() {
  ret ptr @1
}
attributes #0 = { cold }
!0 = !{}
