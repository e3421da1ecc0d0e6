; A loop keeps its variables in place.
; processors: redwood cypress cayman

define amdgpu_kernel void @k(ptr addrspace(1) noalias %out) {
entry:
  %id = call i32 @llvm.r600.read.tidig.x()
  %slot = getelementptr inbounds i32, ptr addrspace(1) %out, i32 %id
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %sum = phi i32 [0, %entry], [%total, %loop]
  %total = add i32 %sum, %i
  %next = add i32 %i, 1
  %goes_on = icmp ule i32 %next, %id
  br i1 %goes_on, label %loop, label %end
end:
  store i32 %total, ptr addrspace(1) %slot
  ret void
}
