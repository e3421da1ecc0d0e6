; A result is clamped by the instruction that makes it.
; processors: gfx900
; stage: fold

define float @clamped_product(float %x, float %y) {
  %product = fmul float %x, %y
  %low = call float @llvm.maxnum.f32(float %product, float 0.0)
  %r = call float @llvm.minnum.f32(float %low, float 1.0)
  ret float %r
}

define float @clamped_floor(float %x) {
  %whole = call float @llvm.floor.f32(float %x)
  %r = call float @llvm.amdgcn.fmed3.f32(float %whole, float 0.0, float 1.0)
  ret float %r
}

define float @clamped_difference(float %x, float %y) {
  %difference = fsub float %x, %y
  %r = call float @llvm.amdgcn.fmed3.f32(float %difference, float 0.0, float 1.0)
  ret float %r
}

define float @clamped_fused(float %x, float %y, float %z) {
  %sum = call float @llvm.fma.f32(float %x, float %y, float %z)
  %r = call float @llvm.amdgcn.fmed3.f32(float %sum, float 0.0, float 1.0)
  ret float %r
}
