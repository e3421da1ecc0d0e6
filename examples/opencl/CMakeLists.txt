cmake_minimum_required(VERSION 3.21)
project(opencl_example NONE)
include(../../cmake/Ranchero.cmake)

# With ROCm's device libraries, drop -nogpulib and the kernels can call get_global_id.
ranchero_add_kernels(blas LINK SOURCES saxpy.cl scale.cl PROCESSORS gfx803 gfx900 CLANG_OPTIONS -nogpulib)
