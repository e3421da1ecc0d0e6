; Only the low half is computed of the product that a remainder's expansion makes.
; processors: gfx900
; stage: fold

define i32 @remainder(i64 %x) {
  %rest = urem i64 %x, 1000003
  %r = trunc i64 %rest to i32
  ret i32 %r
}
