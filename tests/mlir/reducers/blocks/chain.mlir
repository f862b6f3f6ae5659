func.func @f(%a: i32, %c: i1) -> i32 {
  cf.br ^first(%a : i32)
^first(%b: i32):
  %0 = arith.addi %b, %b : i32
  cf.cond_br %c, ^onward(%0 : i32), ^end(%a, %a : i32, i32)
^onward(%d: i32):
  cf.br ^end(%d, %a : i32, i32)
^dead:
  cf.br ^dead
^end(%r: i32, %s: i32):
  return %r : i32
}
