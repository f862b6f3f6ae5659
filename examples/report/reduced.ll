define void @f() {
  %v0 = shufflevector <8 x i8> zeroinitializer, <8 x i8> poison, <8 x i32> zeroinitializer
  %v1 = add <8 x i8> %v0, %v0
  %v2 = add <8 x i8> %v0, %v0
  %v3 = shufflevector <8 x i8> %v1, <8 x i8> %v2, <8 x i32> zeroinitializer
  %v4 = shufflevector <8 x i8> %v1, <8 x i8> %v2, <8 x i32> zeroinitializer
  %v5 = shufflevector <8 x i8> %v1, <8 x i8> %v2, <8 x i32> zeroinitializer
  %v6 = shufflevector <8 x i8> %v1, <8 x i8> %v2, <8 x i32> zeroinitializer
  %v7 = shufflevector <8 x i8> %v1, <8 x i8> %v2, <8 x i32> zeroinitializer
  %v8 = shufflevector <8 x i8> %v1, <8 x i8> %v2, <8 x i32> zeroinitializer
  %v9 = shufflevector <8 x i8> %v1, <8 x i8> %v2, <8 x i32> zeroinitializer
  %v10 = shufflevector <8 x i8> %v1, <8 x i8> %v2, <8 x i32> zeroinitializer
  %v11 = shufflevector <8 x i8> %v1, <8 x i8> %v2, <8 x i32> zeroinitializer
  %v12 = shufflevector <8 x i8> %v11, <8 x i8> poison, <8 x i32> zeroinitializer
  %v13 = shufflevector <8 x i8> %v11, <8 x i8> poison, <8 x i32> zeroinitializer
  %v14 = shufflevector <8 x i8> %v11, <8 x i8> poison, <8 x i32> zeroinitializer
  %v15 = shufflevector <8 x i8> %v11, <8 x i8> poison, <8 x i32> zeroinitializer
  %v16 = shufflevector <8 x i8> %v11, <8 x i8> poison, <8 x i32> zeroinitializer
  ret void
}
