; Rules of `simplify` that need an operand that is used twice, or that another rule has replaced.
; processors: gfx900
; stage: simplify

define i64 @extension_undoes_trunc(i32 %x, i64 %n, ptr addrspace(1) %p) {
  %wide = zext i32 %x to i64
  %top = lshr i64 %wide, %n
  store i64 %top, ptr addrspace(1) %p
  %low = trunc i64 %top to i32
  %r = zext i32 %low to i64
  ret i64 %r
}

define float @reciprocal_root(float %x) {
  %root = call afn float @llvm.sqrt.f32(float %x)
  %r = fdiv afn float 1.0, %root
  ret float %r
}

define half @reciprocal_root_of_half(half %x) {
  %root = call contract half @llvm.sqrt.f16(half %x)
  %r = fdiv contract half 1.0, %root
  ret half %r
}
