; Both sides of a bitcast shrink.
; keep: x i1>
define i16 @f(<16 x i1> %x) {
  %y = bitcast <16 x i1> %x to i16
  ret i16 %y
}
