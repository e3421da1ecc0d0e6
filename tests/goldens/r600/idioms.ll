; processors: cypress
; A rotation by two shifts, OpenCL's hadd, and a mask made of floats.
define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %a, i32 %n, float %x) {
  %up = sub i32 32, %n
  %high = shl i32 %a, %up
  %low = lshr i32 %a, %n
  %rotated = or i32 %high, %low
  %half_a = ashr i32 %a, 1
  %half_n = ashr i32 %n, 1
  %halves = add i32 %half_a, %half_n
  %odd = and i32 %a, 1
  %carry = and i32 %odd, %n
  %mean = add i32 %halves, %carry
  %is_less = fcmp olt float %x, 5.0
  %one = select i1 %is_less, float 1.0, float 0.0
  %minus = fneg float %one
  %mask = fptosi float %minus to i32
  %v0 = insertelement <3 x i32> poison, i32 %rotated, i32 0
  %v1 = insertelement <3 x i32> %v0, i32 %mean, i32 1
  %v2 = insertelement <3 x i32> %v1, i32 %mask, i32 2
  store <3 x i32> %v2, ptr addrspace(1) %p
  ret void
}
