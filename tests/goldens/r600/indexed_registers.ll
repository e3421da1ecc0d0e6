; The first processors index registers in their own way.
; processors: r630 rv670

define amdgpu_ps void @p(<4 x i32> inreg %ids, float inreg %value) {
  %array = alloca [8 x float], addrspace(5)
  %to = extractelement <4 x i32> %ids, i32 0
  %from = extractelement <4 x i32> %ids, i32 1
  %p = getelementptr float, ptr addrspace(5) %array, i32 %to
  %q = getelementptr float, ptr addrspace(5) %array, i32 %from
  store float %value, ptr addrspace(5) %p
  %red = load float, ptr addrspace(5) %q
  %colour = insertelement <4 x float> poison, float %red, i32 0
  call void @llvm.r600.store.swizzle(<4 x float> %colour, i32 0, i32 0)
  ret void
}
