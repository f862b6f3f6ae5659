%big = type { [8 x i64], double }
@v = global %big zeroinitializer
define ptr @f(i64 %i, ptr byval(%big) %p) {
  %slot = alloca %big, i32 2
  %q = getelementptr %big, ptr %slot, i64 0, i32 0, i64 %i
  ret ptr %q
}
