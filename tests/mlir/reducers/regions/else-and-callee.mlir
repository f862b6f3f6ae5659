func.func @callee() {
  return
}
func.func @f(%c: i1) {
  scf.if %c {
    func.call @callee() : () -> ()
  } else {
    func.call @callee() : () -> ()
  }
  return
}
