; An image is written through its RAT.
; processors: cayman

define amdgpu_kernel void @k(<4 x i32> %texel, <4 x i32> %at) {
  call void @llvm.r600.rat.store.typed(<4 x i32> %texel, <4 x i32> %at, i32 2)
  ret void
}
