target triple = "x86_64"

declare void @f()
