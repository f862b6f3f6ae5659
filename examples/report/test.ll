; RUN: opt -passes=vector-combine -S < %s | FileCheck %s

; [VectorCombine] crash in vector-combine: SIGSEGV
; The checks are the output of LLVM 14.0.6.

define void @f() {
; CHECK-LABEL: define void @f(
; CHECK-SAME: ) {
; CHECK-NEXT:    [[V0:%.*]] = shufflevector <8 x i8> zeroinitializer, <8 x i8> poison, <8 x i32> zeroinitializer
; CHECK-NEXT:    [[V1:%.*]] = add <8 x i8> [[V0]], [[V0]]
; CHECK-NEXT:    [[V2:%.*]] = add <8 x i8> [[V0]], [[V0]]
; CHECK-NEXT:    [[V3:%.*]] = shufflevector <8 x i8> [[V1]], <8 x i8> [[V2]], <8 x i32> zeroinitializer
; CHECK-NEXT:    [[V4:%.*]] = shufflevector <8 x i8> [[V1]], <8 x i8> [[V2]], <8 x i32> zeroinitializer
; CHECK-NEXT:    [[V5:%.*]] = shufflevector <8 x i8> [[V1]], <8 x i8> [[V2]], <8 x i32> zeroinitializer
; CHECK-NEXT:    [[V6:%.*]] = shufflevector <8 x i8> [[V1]], <8 x i8> [[V2]], <8 x i32> zeroinitializer
; CHECK-NEXT:    [[V7:%.*]] = shufflevector <8 x i8> [[V1]], <8 x i8> [[V2]], <8 x i32> zeroinitializer
; CHECK-NEXT:    [[V8:%.*]] = shufflevector <8 x i8> [[V1]], <8 x i8> [[V2]], <8 x i32> zeroinitializer
; CHECK-NEXT:    [[V9:%.*]] = shufflevector <8 x i8> [[V1]], <8 x i8> [[V2]], <8 x i32> zeroinitializer
; CHECK-NEXT:    [[V10:%.*]] = shufflevector <8 x i8> [[V1]], <8 x i8> [[V2]], <8 x i32> zeroinitializer
; CHECK-NEXT:    [[V11:%.*]] = shufflevector <8 x i8> [[V1]], <8 x i8> [[V2]], <8 x i32> zeroinitializer
; CHECK-NEXT:    [[V12:%.*]] = shufflevector <8 x i8> [[V11]], <8 x i8> poison, <8 x i32> zeroinitializer
; CHECK-NEXT:    [[V13:%.*]] = shufflevector <8 x i8> [[V11]], <8 x i8> poison, <8 x i32> zeroinitializer
; CHECK-NEXT:    [[V14:%.*]] = shufflevector <8 x i8> [[V11]], <8 x i8> poison, <8 x i32> zeroinitializer
; CHECK-NEXT:    [[V15:%.*]] = shufflevector <8 x i8> [[V11]], <8 x i8> poison, <8 x i32> zeroinitializer
; CHECK-NEXT:    [[V16:%.*]] = shufflevector <8 x i8> [[V11]], <8 x i8> poison, <8 x i32> zeroinitializer
; CHECK-NEXT:    ret void
;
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
