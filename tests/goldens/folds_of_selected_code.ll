; A result is clamped by the instruction that makes it.
; processors: gfx900
; stage: fold

define float @clamped_product(float %x, float %y) {
  %product = fmul float %x, %y
  %low = call float @llvm.maxnum.f32(float %product, float 0.0)
  %r = call float @llvm.minnum.f32(float %low, float 1.0)
  ret float %r
}
