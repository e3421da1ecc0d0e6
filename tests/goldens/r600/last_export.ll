; The last export is never in a branch.
; processors: turks

define amdgpu_ps void @p(<4 x float> inreg %colour) {
  %red = extractelement <4 x float> %colour, i32 0
  %is_lit = fcmp ogt float %red, 0.5
  br i1 %is_lit, label %lit, label %end
lit:
  call void @llvm.r600.store.swizzle(<4 x float> %colour, i32 0, i32 0)
  br label %end
end:
  ret void
}
