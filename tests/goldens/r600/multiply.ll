; A multiply takes the fifth slot or all four.
; processors: cypress cayman

define amdgpu_kernel void @k(ptr addrspace(1) noalias %out, i32 %a) {
entry:
  %id = call i32 @llvm.r600.read.tidig.x()
  %slot = getelementptr inbounds i32, ptr addrspace(1) %out, i32 %id
  %product = mul i32 %a, %a
  store i32 %product, ptr addrspace(1) %out
  ret void
}
