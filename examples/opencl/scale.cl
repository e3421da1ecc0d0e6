#include "index.h"

KERNEL scale(float a, global float *x, uint n) {
  uint i = index();
  if (i < n) x[i] *= a;
}
