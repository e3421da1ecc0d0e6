; Folds that llc 22 does not make.
; processors: gfx900
; stage: fold

define i32 @non_negative_integer(float %x) {
  %whole = fptosi float %x to i32
  %r = call i32 @llvm.smax.i32(i32 %whole, i32 0)
  ret i32 %r
}

define i32 @less_a_multiple(i32 %x) {
  %r = urem i32 %x, 6
  ret i32 %r
}

define float @compare_scaled(float %x, float %y) {
  %scaled = fmul float %x, 6.0
  %is_low = fcmp olt float %scaled, 1.0
  %r = select i1 %is_low, float %x, float %y
  ret float %r
}

define i32 @rounding_bias(i32 %x) {
  %r = sdiv i32 %x, 32
  ret i32 %r
}

define float @zero_product(i32 %x) {
  %low = uitofp i32 %x to float
  %r = call float @llvm.fmuladd.f32(float 0.0, float 4294967296.0, float %low)
  ret float %r
}
