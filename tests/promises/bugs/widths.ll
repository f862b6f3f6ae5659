target triple = "x86_64"

define <4 x i8> @f(<4 x i8> %x) {
  %v0 = insertelement <4 x i32> poison, i32 40000, i32 0
  %v1 = icmp ugt <4 x i32> %v0, <i32 -256, i32 -256, i32 -256, i32 -256>
  %v2 = zext <4 x i1> %v1 to <4 x i8>
  %v3 = shl <4 x i8> %x, %v2
  ret <4 x i8> %v3
}
