// keep: test.use
func.func @f(%a: i32, %m: memref<f32>) {
  %0 = arith.addi %a, %a : i32
  %1 = memref.load %m[] : memref<f32>
  %2 = memref.cast %m : memref<f32> to memref<*xf32>
  "test.use"(%0, %1, %2) : (i32, f32, memref<*xf32>) -> ()
  return
}
