; keep: nuw
define float @f(ptr %p, i8 %x, float %y) {
  %a = add nuw nsw i8 %x, 1
  %q = getelementptr inbounds i8, ptr %p, i8 %a
  store volatile i8 %a, ptr %q
  %r = tail call fast float @f(ptr %p, i8 %x, float %y)
  ret float %r
}
