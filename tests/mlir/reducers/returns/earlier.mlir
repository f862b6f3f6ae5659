// keep: math.sqrt
func.func @f(%a: f32) -> i32 {
  %0 = math.sqrt %a : f32
  %1 = arith.addf %0, %0 : f32
  %2 = arith.fptosi %1 : f32 to i32
  return %2 : i32
}
