; A short arm is predicated.
; processors: cypress

define amdgpu_kernel void @k(ptr addrspace(1) noalias %out, ptr addrspace(3) %shared) {
entry:
  %id = call i32 @llvm.r600.read.tidig.x()
  %slot = getelementptr inbounds i32, ptr addrspace(1) %out, i32 %id
  %is_low = icmp ult i32 %id, 2
  br i1 %is_low, label %then, label %end
then:
  store i32 %id, ptr addrspace(3) %shared
  br label %end
end:
  ret void
}
