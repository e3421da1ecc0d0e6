; Modifiers constants and forwarding take no instructions.
; processors: redwood cypress cayman

define amdgpu_kernel void @k(ptr addrspace(1) noalias %out, float %a, float %b) {
entry:
  %id = call i32 @llvm.r600.read.tidig.x()
  %slot = getelementptr inbounds i32, ptr addrspace(1) %out, i32 %id
  %size = call float @llvm.fabs.f32(float %a)
  %difference = fsub float %b, %size
  %twice = fmul float %difference, 2.0
  %sum = call float @llvm.fmuladd.f32(float %twice, float -1.0, float 3.0)
  %floor = call float @llvm.maxnum.f32(float %sum, float 0.0)
  %unit = call float @llvm.minnum.f32(float %floor, float 1.0)
  store float %unit, ptr addrspace(1) %slot
  ret void
}
