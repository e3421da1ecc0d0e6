; A divergent descriptor gets a waterfall.
; processors: gfx900

define float @f(<4 x i32> %resource, i32 %offset) {
  %v = call float @llvm.amdgcn.raw.buffer.load.f32(<4 x i32> %resource, i32 %offset, i32 0, i32 0)
  ret float %v
}
