// keep: arith.muli
func.func @f(%a: i32) -> i32 {
  cf.switch %a : i32, [default: ^end(%a : i32), 1: ^needed(%a : i32), 2: ^end(%a : i32)]
^needed(%b: i32):
  %0 = arith.muli %b, %b : i32
  cf.br ^end(%0 : i32)
^end(%r: i32):
  return %r : i32
}
