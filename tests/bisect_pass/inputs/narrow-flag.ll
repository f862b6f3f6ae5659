; Up to LLVM 19, amdgpu-late-codegenprepare widens this load and casts an i8 to i1.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 < %s | FileCheck %s

define amdgpu_kernel void @harmless(i32 addrspace(1)* %out) {
  store i32 1, i32 addrspace(1)* %out
  ret void
}

define amdgpu_kernel void @_Z9read_flagPb(i64 addrspace(1)* %out) {
  %settings = call i8 addrspace(4)* @llvm.amdgcn.dispatch.ptr()
  %byte = getelementptr i8, i8 addrspace(4)* %settings, i64 13
  %field = bitcast i8 addrspace(4)* %byte to i1 addrspace(4)*
  %flag = load i1, i1 addrspace(4)* %field, align 1
  %mask = sext i1 %flag to i64
  %slot = getelementptr <32 x i16>, <32 x i16> addrspace(1)* null, i64 %mask
  %address = ptrtoint <32 x i16> addrspace(1)* %slot to i64
  store i64 %address, i64 addrspace(1)* %out
  ret void
}

declare align 4 i8 addrspace(4)* @llvm.amdgcn.dispatch.ptr()
