; A little of everything that MIR can hold, for any target.
@total = global i32 0
@0 = private constant [2 x i32] [i32 1, i32 2]

declare i32 @visit(ptr, i32)
declare i32 @personality(...)

define i32 @walk(i32 %count, ptr %p, float %scale) !dbg !3 {
entry:
  %buffer = alloca [8 x i32]
  %any = icmp sgt i32 %count, 0
  br i1 %any, label %loop, label %exit

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 0, %entry ], [ %new, %latch ]
  %0 = getelementptr i32, ptr %p, i32 %i
  %kind = load i32, ptr %0, !tbaa !7, !dbg !5
  call void @llvm.dbg.value(metadata i32 %kind, metadata !6, metadata !DIExpression()), !dbg !5
  switch i32 %kind, label %latch [
    i32 0, label %call
    i32 1, label %store.total
    i32 2, label %1
    i32 3, label %scaled
    i32 4, label %pair
  ]

call:
  %visited = call i32 @visit(ptr %buffer, i32 %sum), !dbg !5
  %both = add nsw i32 %visited, %sum
  br label %latch

store.total:
  store volatile i32 %sum, ptr @total
  br label %latch

1:
  %quotient = sdiv i32 %sum, %count
  br label %latch

scaled:
  %real = sitofp i32 %sum to float
  %product = fmul nnan float %real, %scale
  %shifted = fadd float %product, 1.234375
  %whole = fptosi float %shifted to i32
  br label %latch

pair:
  %"far off" = getelementptr i64, ptr %p, i32 64
  %a = load i64, ptr %p
  %b = load i64, ptr %"far off"
  %wide = mul i64 %a, %b
  store i64 %wide, ptr %buffer
  br label %latch

latch:
  %new = phi i32 [ %sum, %loop ], [ %both, %call ], [ 7, %store.total ], [ %quotient, %1 ], [ %whole, %scaled ], [ %i, %pair ]
  %next = add nuw i32 %i, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %exit

exit:
  %result = phi i32 [ 0, %entry ], [ %new, %latch ]
  ret i32 %result
}

define i32 @guard(i32 %x) personality ptr @personality {
  %result = invoke i32 @visit(ptr @0, i32 %x) to label %done unwind label %pad

done:
  ret i32 %result

pad:
  %caught = landingpad { ptr, i32 } cleanup
  ret i32 %x
}

declare void @llvm.dbg.value(metadata, metadata, metadata)

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}

!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "walk.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "walk", file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{})
!5 = !DILocation(line: 1, scope: !3)
!6 = !DILocalVariable(name: "kind", scope: !3, file: !1, type: !10)
!7 = !{!8, !8, i64 0}
!8 = !{!"int", !9, i64 0}
!9 = !{!"root"}
!10 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
