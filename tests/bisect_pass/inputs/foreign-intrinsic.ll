; No x86 code generator can select this, whatever passes run before it.
target triple = "x86_64-unknown-linux-gnu"

define i32 @lane() {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  ret i32 %id
}

declare i32 @llvm.amdgcn.workitem.id.x()
