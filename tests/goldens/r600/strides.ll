; processors: cypress
; Each row's address is the last one's plus the scaled stride.
define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %row, i32 %stride) {
  %row1 = add i32 %row, 1
  %row2 = add i32 %row, 2
  %at0 = mul i32 %row, %stride
  %at1 = mul i32 %row1, %stride
  %at2 = mul i32 %row2, %stride
  %p0 = getelementptr i32, ptr addrspace(1) %p, i32 %at0
  %p1 = getelementptr i32, ptr addrspace(1) %p, i32 %at1
  %p2 = getelementptr i32, ptr addrspace(1) %p, i32 %at2
  %a = load i32, ptr addrspace(1) %p0
  %b = load i32, ptr addrspace(1) %p1
  %c = load i32, ptr addrspace(1) %p2
  %ab = or i32 %a, %b
  %abc = or i32 %ab, %c
  store i32 %abc, ptr addrspace(1) %p
  ret void
}
