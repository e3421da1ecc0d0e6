; A function saves only what it changes.
; processors: gfx900

declare hidden i32 @g(i32)
define i32 @f(i32 %x) {
  %a = call i32 @g(i32 %x)
  %r = add i32 %a, %x
  ret i32 %r
}
