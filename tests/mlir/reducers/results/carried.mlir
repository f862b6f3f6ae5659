func.func @f(%n: index, %x: f32, %c: i1) -> (f32, index) {
  %0:2 = scf.for %i = %n to %n step %n iter_args(%a = %x, %b = %n) -> (f32, index) {
    %sum = arith.addf %a, %a : f32
    scf.yield %sum, %i : f32, index
  }
  %1 = scf.if %c -> f32 {
    scf.yield %x : f32
  } else {
    scf.yield %0#0 : f32
  }
  %2 = scf.while (%i = %n) : (index) -> f32 {
    scf.condition(%c) %x : f32
  } do {
  ^bb0(%y: f32):
    scf.yield %n : index
  }
  return %1, %0#1 : f32, index
}
func.func @caller(%n: index, %x: f32, %c: i1) {
  %0:2 = call @f(%n, %x, %c) : (index, f32, i1) -> (f32, index)
  %1 = arith.negf %0#0 : f32
  return
}
