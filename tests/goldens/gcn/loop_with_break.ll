; A loop with a break keeps one mask.
; processors: gfx900

define i32 @f(i32 %x, ptr addrspace(3) %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %latch]
  %v = load volatile i32, ptr addrspace(3) %p
  %found = icmp eq i32 %v, %x
  br i1 %found, label %end, label %latch
latch:
  store volatile i32 %x, ptr addrspace(3) %p
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 40
  br i1 %more, label %loop, label %end
end:
  ret i32 %i
}
