// keep: needed
func.func @f(%a: f32) attributes {test.list = [1, {needed, other = 2}, 3], test.unit} {
  %0 = arith.addf %a, %a fastmath<fast> : f32
  return
}
