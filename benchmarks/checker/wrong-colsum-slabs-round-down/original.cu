#include "../common.h"

#ifndef FEATURES
#define FEATURES 96
#endif

// The bias gradient: the sum of dy over the batch.
__global__ void bias_grad(const float *dy, float *db, int batch, int features) {
  int f = blockIdx.x * blockDim.x + threadIdx.x;
  if (f >= features)
    return;
  float sum = 0.0f;
  for (int b = 0; b < batch; b++)
    sum += dy[(size_t)b * features + f];
  db[f] = sum;
}

static dim3 grid_for(int batch, int features) {
  dim3 grid;
  grid.x = (features + 31) / 32;
  return grid;
}

int main(int argc, char **argv) {
  int batch = arg_int(argc, argv, 1, 512);
  int features = arg_int(argc, argv, 2, FEATURES);
  float *dy = to_device(random_floats((size_t)batch * features, -1.0f, 1.0f));
  float *db = device_zeros<float>(features);
  bias_grad<<<grid_for(batch, features), 32>>>(dy, db, batch, features);
  report("db", db, features);
  return 0;
}
