target triple = "x86_64"

define double @canonical(double %value) {
  %result = call double @llvm.canonicalize.f64(double %value)
  ret double %result
}

declare double @llvm.canonicalize.f64(double)
