; A pixel shader samples and ends a clause at a kill.
; processors: rv770

define amdgpu_ps void @p(<4 x float> inreg %at) {
  %face = call <4 x float> @llvm.r600.cube(<4 x float> %at)
  %texel = call <4 x float> @llvm.r600.texc(<4 x float> %face, i32 0, i32 -2, i32 0, i32 3, i32 1, i32 1, i32 1, i32 0, i32 0)
  %weights = load <4 x float>, ptr addrspace(9) inttoptr (i32 1024 to ptr addrspace(9))
  %light = call float @llvm.r600.dot4(<4 x float> %texel, <4 x float> %weights)
  call void @llvm.r600.kill(float %light)
  %dark = fsub float 1.0, %light
  %colour = insertelement <4 x float> zeroinitializer, float %dark, i32 0
  call void @llvm.r600.store.swizzle(<4 x float> %colour, i32 0, i32 0)
  ret void
}
