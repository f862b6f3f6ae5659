// keep: arith.addi
memref.global "private" @table : memref<4xi32>
func.func private @source() -> i32
func.func @f() -> i32 {
  %table = memref.get_global @table : memref<4xi32>
  %0 = call @source() : () -> i32
  %1 = arith.addi %0, %0 : i32
  return %1 : i32
}
