; keep: +avx2
declare void @f() #0
attributes #0 = { "target-features"="+sse2,+avx2,-mmx" }
