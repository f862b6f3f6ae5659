target triple = "x86_64-pc-linux-gnu"

define i32 @glyph(i32 %code, i32 %broken, i32 %plain) {
  %is_broken = icmp slt i32 %code, 0
  %placeholder = select i1 %is_broken, i32 %broken, i32 %plain
  %is_wide = icmp ugt i32 %code, 65535
  %glyph = select i1 %is_wide, i32 %code, i32 %placeholder
  ret i32 %glyph
}
