; A vertex shader calls the fetch shader and swizzles its exports.
; processors: rs880

define amdgpu_vs void @v(<4 x float> inreg %ids, <4 x float> inreg %at) {
  %flat = shufflevector <4 x float> %at, <4 x float> <float 0.0, float 1.0, float poison, float poison>, <4 x i32> <i32 1, i32 1, i32 4, i32 5>
  %part = shufflevector <4 x float> %at, <4 x float> poison, <4 x i32> <i32 3, i32 poison, i32 0, i32 poison>
  call void @llvm.r600.store.swizzle(<4 x float> %flat, i32 60, i32 1)
  call void @llvm.r600.store.stream.output(<4 x float> %at, i32 8, i32 2, i32 6)
  call void @llvm.r600.store.swizzle(<4 x float> %part, i32 0, i32 2)
  ret void
}
