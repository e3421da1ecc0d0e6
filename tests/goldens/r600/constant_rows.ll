; A constant buffer is fetched by rows where the index varies.
; processors: rv710

define amdgpu_gs void @g(<4 x i32> inreg %ids) {
  %index = extractelement <4 x i32> %ids, i32 0
  %p = getelementptr <4 x float>, ptr addrspace(11) null, i32 %index
  %row = load <4 x float>, ptr addrspace(11) %p
  call void @llvm.r600.store.swizzle(<4 x float> %row, i32 0, i32 2)
  ret void
}
