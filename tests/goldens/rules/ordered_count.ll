; The counter's index, the flags and the kind of shader go in the immediate.
; processors: gfx900
; stage: fold
target triple = "amdgcn--amdpal"

define amdgpu_gs float @ticket(ptr addrspace(2) inreg %counters, i32 %count) {
  %first = call i32 @llvm.amdgcn.ds.ordered.add(ptr addrspace(2) %counters, i32 %count, i32 0, i32 0, i1 false, i32 3, i1 true, i1 false)
  %r = bitcast i32 %first to float
  ret float %r
}
