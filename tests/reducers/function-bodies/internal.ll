; A declaration cannot keep internal linkage, a comdat or a personality.
; keep: call void @leaf
$leaf = comdat any
define internal fastcc void @leaf(i8 noundef %x) comdat personality ptr null {
  ret void
}
define void @root() {
  call void @leaf(i8 1)
  ret void
}
