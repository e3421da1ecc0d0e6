#include "index.h"

KERNEL saxpy(float a, global const float *x, global float *y, uint n) {
  uint i = index();
  if (i < n) y[i] = a * x[i] + y[i];
}
