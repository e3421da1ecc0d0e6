; What llc can compile for every R600 processor: clauses of each kind, a loop, a branch, literals and constants.
target triple = "r600--"

define amdgpu_vs void @shade(<4 x float> inreg %ids, <4 x float> inreg %at) {
entry:
  %row = load <4 x float>, ptr addrspace(9) getelementptr (<4 x float>, ptr addrspace(9) null, i32 40)
  %depth = call float @llvm.r600.dot4(<4 x float> %at, <4 x float> %row)
  %texel = call <4 x float> @llvm.r600.tex(<4 x float> %at, i32 1, i32 0, i32 0, i32 2, i32 3, i32 1, i32 1, i32 0, i32 0)
  %red = extractelement <4 x float> %texel, i32 0
  %count = fptosi float %red to i32
  br label %loop

loop:
  %step = phi i32 [ 0, %entry ], [ %next, %join ]
  %sum = phi float [ %depth, %entry ], [ %total, %join ]
  %is_far = fcmp ogt float %sum, 7.5
  br i1 %is_far, label %sample, label %join

sample:
  %moved = insertelement <4 x float> %at, float %sum, i32 2
  %shadow = call <4 x float> @llvm.r600.texc(<4 x float> %moved, i32 0, i32 0, i32 0, i32 1, i32 1, i32 1, i32 1, i32 1, i32 1)
  %light = extractelement <4 x float> %shadow, i32 1
  br label %join

join:
  %term = phi float [ %light, %sample ], [ %red, %loop ]
  %size = call float @llvm.fabs.f32(float %term)
  %root = call float @llvm.r600.recipsqrt.ieee.f32(float %size)
  %total = call float @llvm.fmuladd.f32(float %root, float 2.25, float %sum)
  %tripled = mul i32 %step, %count
  %mixed = xor i32 %tripled, 3
  %next = add i32 %mixed, 77
  %goes_on = icmp slt i32 %next, %count
  br i1 %goes_on, label %loop, label %end

end:
  %position = insertelement <4 x float> %texel, float %total, i32 3
  call void @llvm.r600.store.swizzle(<4 x float> %position, i32 60, i32 1)
  call void @llvm.r600.store.stream.output(<4 x float> %at, i32 4, i32 1, i32 15)
  call void @llvm.r600.store.swizzle(<4 x float> %row, i32 0, i32 2)
  ret void
}
