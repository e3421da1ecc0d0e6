; One shader of each stage.
define amdgpu_ps float @pixel(i32 inreg %scalar, float %x, i32 %i) {
  %array = alloca [400 x i32], addrspace(5)
  %at = getelementptr i32, ptr addrspace(5) %array, i32 %i
  store volatile i32 1, ptr addrspace(5) %at
  ret float %x
}

define amdgpu_vs void @vertex(i32 inreg %scalar) { ret void }
define amdgpu_gs void @geometry(i32 inreg %scalar) { ret void }
define amdgpu_es void @export(i32 inreg %scalar) { ret void }
define amdgpu_ls void @local(i32 inreg %scalar) { ret void }
define amdgpu_hs void @hull(i32 inreg %scalar) { ret void }
define amdgpu_cs void @compute(i32 inreg %scalar) { ret void }
define amdgpu_gfx void @callable(i32 inreg %scalar) { ret void }
