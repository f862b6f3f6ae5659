// keep: xxxxxxxx
// or: hunter2
module @payroll {
  llvm.mlir.global internal constant @"the key"("hunter2\00")
  func.func private @salary(!llvm.struct<"Employee", (i32)>) attributes {test.owner = "jdoe"}
  func.func @report(%e: !llvm.struct<"Employee", (i32)>) {
    %0 = arith.constant dense_resource<bonus.table> : tensor<2xi8>
    call @salary(%e) : (!llvm.struct<"Employee", (i32)>) -> ()
    return
  }
}
