; keep: i32 3,
define <4 x i8> @f(<4 x i8> %x, <4 x i8> %y) {
  %a = shufflevector <4 x i8> %x, <4 x i8> %y, <4 x i32> <i32 0, i32 5, i32 2, i32 7>
  %b = shufflevector <4 x i8> %a, <4 x i8> %y, <4 x i32> <i32 3, i32 2, i32 4, i32 0>
  ret <4 x i8> %b
}
