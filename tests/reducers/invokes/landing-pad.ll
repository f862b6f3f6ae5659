declare void @g()
declare i32 @personality(...)
define void @f() personality ptr @personality {
entry:
  invoke void @g() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } catch ptr null filter [0 x ptr] zeroinitializer
  resume { ptr, i32 } %e
done:
  ret void
}
