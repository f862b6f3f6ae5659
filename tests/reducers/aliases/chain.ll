; keep: call
@first = alias void (), ptr @f
@second = alias void (), ptr @first
@picked = ifunc void (), ptr @resolve
define ptr @resolve() {
  ret ptr @f
}
define void @f() {
  call void @second()
  ret void
}
