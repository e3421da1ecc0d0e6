; If-else takes three exec instructions.
; processors: gfx900

define void @f(i32 %x, ptr addrspace(1) %p, ptr addrspace(3) %q) {
  %c = icmp ult i32 %x, 7
  br i1 %c, label %a, label %b
a:
  store i32 %x, ptr addrspace(1) %p
  br label %end
b:
  store i32 %x, ptr addrspace(3) %q
  br label %end
end:
  ret void
}
