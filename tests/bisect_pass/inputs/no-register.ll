; Instruction selection reports an error on @second and goes on to @third.
target triple = "x86_64-unknown-linux-gnu"

define void @first() {
  ret void
}

define void @second(i32 %n) {
  call void asm sideeffect "", "i"(i32 %n)
  ret void
}

define void @third() {
  ret void
}
