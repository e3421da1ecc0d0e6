; A load waits for a store that it may read.
; processors: cypress

define amdgpu_kernel void @k(ptr addrspace(1) noalias %out) {
entry:
  %id = call i32 @llvm.r600.read.tidig.x()
  %slot = getelementptr inbounds i32, ptr addrspace(1) %out, i32 %id
  store i32 7, ptr addrspace(1) %slot
  %first = load i32, ptr addrspace(1) %out
  store i32 %first, ptr addrspace(3) null
  ret void
}
