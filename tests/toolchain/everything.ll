; One of each thing that a module can tell its runtime.
$shared = comdat any

@numbers = protected addrspace(1) global [3 x i32] [i32 1, i32 2, i32 3]
@zeros = weak addrspace(1) global [100 x i32] zeroinitializer
@bytes = private addrspace(4) constant [5 x i8] c"hello"
@"odd name; \22quoted\22" = addrspace(1) global i16 7
@own = internal addrspace(1) global i32 5
@pointers = addrspace(4) constant [3 x ptr addrspace(1)]
  [ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @numbers, i64 2), ptr addrspace(1) @own, ptr addrspace(1) @zeros]
@second = alias i32, ptr addrspace(1) @numbers
@tile = internal addrspace(3) global [16 x i32] undef
@llvm.global_ctors = appending addrspace(1) global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 101, ptr @construct, ptr null }]

define internal void @construct() {
  store i32 6, ptr addrspace(1) @own
  ret void
}

define linkonce_odr hidden i32 @shared(i32 %i) noinline comdat {
  %array = alloca [64 x i32], addrspace(5)
  %at = getelementptr i32, ptr addrspace(5) %array, i32 %i
  store volatile i32 1, ptr addrspace(5) %at
  %byte.at = getelementptr i8, ptr addrspace(4) @bytes, i32 %i
  %byte = load i8, ptr addrspace(4) %byte.at
  %wide = zext i8 %byte to i32
  ret i32 %wide
}

define amdgpu_kernel void @n(ptr addrspace(1) noalias readonly %y, i8 %"1", <3 x float> %v, ptr addrspace(3) align 16 %local,
    ptr addrspace(4) byref({ i32, i64 }) %record, ptr addrspace(4) %image, i32 %i)
    !kernel_arg_type !1 !kernel_arg_base_type !1 !kernel_arg_access_qual !2 !kernel_arg_type_qual !3
    !reqd_work_group_size !4 !work_group_size_hint !4 !vec_type_hint !5 {
  %value = call i32 @shared(i32 %i)
  store volatile i32 %value, ptr addrspace(3) @tile
  store volatile i32 %value, ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @zeros, i64 3)
  store volatile i16 1, ptr addrspace(1) @"odd name; \22quoted\22"
  ret void
}

define amdgpu_kernel void @bare() "amdgpu-no-implicitarg-ptr" "uniform-work-group-size"="true" {
  ret void
}

!opencl.ocl.version = !{!0}
!llvm.printf.fmts = !{!6}
!0 = !{i32 2, i32 0}
!1 = !{!"int*", !"char", !"float3", !"int*", !"record", !"image2d_t", !"int"}
!2 = !{!"none", !"none", !"none", !"none", !"none", !"read_only", !"none"}
!3 = !{!"restrict const", !"", !"", !"volatile", !"", !"", !""}
!4 = !{i32 64, i32 2, i32 1}
!5 = !{<4 x i32> undef, i32 1}
!6 = !{!"1:1:4:%d; # \22gr\C3\B6\C3\9Fe\22 // \5Cn"}
