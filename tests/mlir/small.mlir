// The salaries of Initech.
module @payroll {
  memref.global "private" @rates : memref<2xi8> = dense_resource<secret_rates>
  func.func private @pay(index)
  func.func @salary(%hours: index, %bonus: i32) {
    %0 = arith.addi %bonus, %bonus : i32 loc("/home/jdoe/initech/pay.py":3:1)
    %1 = scf.for %i = %hours to %hours step %hours iter_args(%sum = %0) -> i32 {
      func.call @pay(%i) : (index) -> ()
      scf.yield %bonus : i32
    }
    return
  }
}
{-#
  dialect_resources: { builtin: { secret_rates: "0x01000000BEEF" } }
#-}
