; SDWA writes a 16-bit result straight to the upper half of a register.
; processors: gfx803
; stage: fold

define <2 x half> @sum(half %low, half %x, half %y) {
  %sum = fadd half %x, %y
  %first = insertelement <2 x half> poison, half %low, i32 0
  %r = insertelement <2 x half> %first, half %sum, i32 1
  ret <2 x half> %r
}

define <2 x half> @conversion(half %low, float %x) {
  %narrow = fptrunc float %x to half
  %first = insertelement <2 x half> poison, half %low, i32 0
  %r = insertelement <2 x half> %first, half %narrow, i32 1
  ret <2 x half> %r
}
