// keep: arith.negf
// keep: array<i32: 0, 1>
// or: array<i32: 1, 1>
#same = affine_map<(d0) -> (d0)>
func.func @f(%unused: i64, %m: memref<4xf32>, %n: memref<4xf32>, %a: i32) {
  cf.switch %a : i32, [default: ^next(%a : i32), 1: ^next(%a : i32)]
^next(%b: i32):
  linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
      ins(%m : memref<4xf32>) outs(%n : memref<4xf32>) {
  ^bb0(%x: f32, %y: f32):
    %0 = arith.negf %y : f32
    linalg.yield %0 : f32
  }
  return
}
