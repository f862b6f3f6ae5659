define i8 @f(<4 x i8> %x) {
  %a = add <4 x i8> %x, <i8 1, i8 2, i8 3, i8 4>
  %b = extractelement <4 x i8> %a, i64 2
  ret i8 %b
}
