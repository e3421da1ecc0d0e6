; A Mesa shader's parameters follow the way to its scratch.
; processors: gfx600

define amdgpu_vs float @vertex(float inreg %x) {
  %slot = alloca float, addrspace(5)
  store volatile float %x, ptr addrspace(5) %slot
  ret float %x
}
