; The memory model waits and invalidates at agent scope alone.
; processors: gfx900

define i32 @f(ptr addrspace(1) %p) {
  %a = load atomic i32, ptr addrspace(1) %p syncscope("workgroup") acquire, align 4
  store atomic i32 %a, ptr addrspace(1) %p syncscope("agent") release, align 4
  %b = load atomic i32, ptr addrspace(1) %p syncscope("agent") acquire, align 4
  ret i32 %b
}
