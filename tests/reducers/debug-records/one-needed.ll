; keep: #dbg_value(i32 7
define void @f(i32 %x) !dbg !3 {
entry:
    #dbg_value(i32 %x, !5, !DIExpression(), !7)
    #dbg_value(i32 7, !5, !DIExpression(), !7)
  br label %loop, !dbg !7
loop:
  br label %loop, !dbg !7, !llvm.loop !8
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !9}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, producer: "cc", isOptimized: true, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: ".")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", scope: !1, file: !1, line: 1, type: !4, spFlags: DISPFlagDefinition, unit: !0, retainedNodes: !{!5})
!4 = !DISubroutineType(types: !{null})
!5 = !DILocalVariable(name: "x", arg: 1, scope: !3, file: !1, line: 1, type: !6)
!6 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!7 = !DILocation(line: 2, column: 3, scope: !3)
!8 = distinct !{!8, !7}
!9 = !{i32 1, !"wchar_size", i32 4}
