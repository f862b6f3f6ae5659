// keep: bias:
func.func @f() {
  %0 = arith.constant dense_resource<weights> : tensor<2xi8>
  %1 = arith.constant dense_resource<bias> : tensor<2xi8>
  return
}
{-#
  dialect_resources: { builtin: { weights: "0x010000000102", bias: "0x010000000304" } }
#-}
