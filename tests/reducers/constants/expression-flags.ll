; keep: (i8, ptr @G, i64 1)
@G = global [4 x i8] zeroinitializer
define ptr @f() {
  ret ptr getelementptr inbounds nuw (i8, ptr @G, i64 1)
}
