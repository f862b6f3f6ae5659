// keep: math.sqrt
// keep: func.call
func.func @f(%a: f32 {test.note}) -> f32 {
  %0 = arith.addf %a, %a : f32
  %1 = math.sqrt %0 : f32
  return %1 : f32
}
func.func @caller(%a: f32) {
  %0 = call @f(%a) : (f32) -> f32
  return
}
