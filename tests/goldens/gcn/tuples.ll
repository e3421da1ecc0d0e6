; Building and splitting tuples costs no moves.
; processors: gfx900

define void @f(ptr addrspace(1) %p) {
  %v = load <4 x float>, ptr addrspace(1) %p
  %x = extractelement <4 x float> %v, i32 2
  %y = fmul float %x, %x
  %w = insertelement <4 x float> %v, float %y, i32 1
  store volatile <4 x float> %w, ptr addrspace(1) %p
  ret void
}
