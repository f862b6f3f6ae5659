// keep: llvm.load
// keep: memref.store
llvm.func @f(%a: i64, ...) -> i32 {
  %0 = llvm.inttoptr %a : i64 to !llvm.ptr
  %1 = llvm.load %0 : !llvm.ptr -> i32
  llvm.return %1 : i32
}
gpu.module @kernels {
  gpu.func @k(%x: f32) workgroup(%buffer: memref<4xf32, 3>) kernel {
    %i = gpu.thread_id x
    memref.store %x, %buffer[%i] : memref<4xf32, 3>
    gpu.return
  }
}
