; keep: shufflevector
define i16 @f(<23 x i16> %x, <23 x i16> %y) {
  %a = call <23 x i16> @llvm.smax.v23i16(<23 x i16> %x, <23 x i16> splat (i16 3))
  %b = shufflevector <23 x i16> %a, <23 x i16> %y, <4 x i32> <i32 1, i32 23, i32 7, i32 poison>
  %c = extractelement <4 x i16> %b, i64 3
  ret i16 %c
}
declare <23 x i16> @llvm.smax.v23i16(<23 x i16>, <23 x i16>)
