; optnone needs noinline, and a group cannot be empty.
; keep: optnone
; keep: nonnull
define noundef i8 @f(ptr nonnull dereferenceable(4) %p) #0 {
  %x = call zeroext i8 @g(ptr byval(i8) %p) #1
  ret i8 %x
}
declare i8 @g(ptr) #1
attributes #0 = { noinline nounwind optnone "key"="value" }
attributes #1 = { cold }
