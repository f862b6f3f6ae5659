// keep: arith.addf
// keep: arith.index_cast
module @outer {
  module @inner {
    func.func @f(%x: f32, %c: i1) -> f32 {
      %0 = affine.for %i = 0 to 4 iter_args(%a = %x) -> f32 {
        %j = arith.index_cast %i : index to i32
        %1 = scf.if %c -> f32 {
          scf.yield %a : f32
        } else {
          %sum = arith.addf %a, %a : f32
          scf.yield %sum : f32
        }
        affine.yield %1 : f32
      }
      return %0 : f32
    }
  }
}
