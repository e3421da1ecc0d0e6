// The little of <hip/hip_runtime.h> that this needs, so that it builds without ROCm.
#define __global__ __attribute__((global))
struct dim3 {
  unsigned x, y = 1, z = 1;
};
extern "C" int __hipPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = nullptr);
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);

extern "C" __global__ void saxpy(float a, const float *x, float *y, unsigned n) {
  unsigned i = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
  if (i < n) y[i] = a * x[i] + y[i];
}

void launch_saxpy(float a, const float *x, float *y, unsigned n) {
  saxpy<<<dim3{(n + 63) / 64}, dim3{64}>>>(a, x, y, n);
}
