; `fold` moves a clamp into its producer.
; processors: gfx900
; stage: fold

define amdgpu_cs void @k(ptr addrspace(1) inreg %base, i32 %index, float %x) {
  %third = udiv i32 %index, 3
  %again = udiv i32 %index, 3
  %sum = add i32 %third, %again
  %slot = getelementptr float, ptr addrspace(1) %base, i32 %sum
  %size = call float @llvm.fabs.f32(float %x)
  %product = fmul float %size, %x
  %low = call float @llvm.maxnum.f32(float %product, float 0.0)
  %clamped = call float @llvm.minnum.f32(float %low, float 1.0)
  store float %clamped, ptr addrspace(1) %slot
  ret void
}
