func.func @f() {
  %0 = arith.constant -17 : i32
  %1 = arith.constant 2.5 : f16
  %2 = arith.constant dense<[1, 2, 3]> : vector<3xi8>
  %3 = arith.constant dense_resource<data> : tensor<2xf32>
  return
}
