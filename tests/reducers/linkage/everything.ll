; keep: section
$f = comdat any
@v = weak hidden thread_local local_unnamed_addr constant i8 0, section "data"
define linkonce_odr dso_local void @f() unnamed_addr comdat gc "shadow-stack" prefix { i8 } { i8 1 } {
  ret void
}
