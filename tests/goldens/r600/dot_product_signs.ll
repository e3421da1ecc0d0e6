; processors: rv770
define amdgpu_ps void @p(<4 x float> inreg %a, <4 x float> inreg %b) {
  %negated = fneg <4 x float> %a
  %absolute = call <4 x float> @llvm.fabs(<4 x float> %b)
  %red = call float @llvm.r600.dot4(<4 x float> %negated, <4 x float> %absolute)
  %colour = insertelement <4 x float> poison, float %red, i32 0
  call void @llvm.r600.store.swizzle(<4 x float> %colour, i32 0, i32 0)
  ret void
}
