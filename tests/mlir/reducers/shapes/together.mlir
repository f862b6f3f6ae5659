func.func @f(%a: tensor<?x16x8xf32>, %m: memref<16xf32, strided<[2]>, 3>) -> vector<[8]xf32> {
  %0 = arith.constant dense<1.0> : vector<[8]xf32>
  return %0 : vector<[8]xf32>
}
