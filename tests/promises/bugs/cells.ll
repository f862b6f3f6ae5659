target triple = "x86_64"

define void @f(ptr %p) {
entry:
  br label %bb0

bb0:
  %v0 = phi i8 [ 0, %entry ], [ 1, %bb0 ]
  %v1 = getelementptr i32, ptr %p, i8 %v0
  %v2 = load i32, ptr %v1
  %v3 = sext i32 %v2 to i64
  %v4 = bitcast i64 %v3 to double
  %v5 = fadd double %v4, 0.0
  %v6 = bitcast double %v5 to i64
  %v7 = icmp ne i64 %v6, %v3
  %v8 = getelementptr i8, ptr %p, i8 %v0
  store i1 %v7, ptr %v8
  br label %bb0
}
