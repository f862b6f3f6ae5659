; keep: catchpad
declare void @g()
define void @f() personality ptr null {
entry:
  invoke void @g() to label %done unwind label %dispatch
dispatch:
  %s = catchswitch within none [label %catch] unwind label %clean
catch:
  %c = catchpad within %s [ptr null]
  catchret from %c to label %done
clean:
  %p = cleanuppad within none []
  cleanupret from %p unwind to caller
done:
  ret void
}
