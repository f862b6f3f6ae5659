// keep: array<i32: 1,
func.func @f(%a: i32, %b: i64) {
  "test.use"(%a, %b, %b) {operandSegmentSizes = array<i32: 1, 2>} : (i32, i64, i64) -> ()
  return
}
