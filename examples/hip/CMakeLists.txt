cmake_minimum_required(VERSION 3.21)
project(hip_example CXX)
include(../../cmake/Ranchero.cmake)

# With ROCm installed, drop the two options and include <hip/hip_runtime.h>.
ranchero_add_hip_library(blas SOURCES saxpy.hip PROCESSORS gfx900 gfx906 CLANG_OPTIONS -nogpuinc -nogpulib)
