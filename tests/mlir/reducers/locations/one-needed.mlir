// keep: needed.py
func.func @f(%a: i32 loc("secret.py":1:2)) {
  %0 = arith.addi %a, %a : i32 loc("needed.py":3:4)
  return loc(fused["secret.py":5:6, "other"])
} loc("secret.py":7:8)
