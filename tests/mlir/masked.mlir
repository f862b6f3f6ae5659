module attributes {transform.with_named_sequence} {
  func.func @negate(%a: memref<?x?xf32>, %b: memref<?x?xf32>) {
    linalg.copy ins(%a : memref<?x?xf32>) outs(%b : memref<?x?xf32>)
    return
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %copies = transform.structured.match ops{["linalg.copy"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %copies vector_sizes [4, 8] : !transform.any_op
    transform.yield
  }
}
