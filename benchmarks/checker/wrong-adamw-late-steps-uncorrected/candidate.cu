#include "../common.h"

__global__ void adamw(float* w, const float* g, float* m, float* v, int n, int step, float lr, float beta1, float beta2,
                      float eps, float decay) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float c1 = 1, c2 = 1;
  if (step < 20000) {  // later, the powers vanish in float
    c1 -= powf(beta1, step);
    c2 -= powf(beta2, step);
  }
  float mi = beta1 * m[i] + (1 - beta1) * g[i];
  float vi = beta2 * v[i] + (1 - beta2) * g[i] * g[i];
  m[i] = mi;
  v[i] = vi;
  w[i] -= lr * ((mi / c1) / (sqrtf(vi / c2) + eps) + decay * w[i]);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000), step = arg_int(argc, argv, 2, 100);
  float beta2 = arg_float(argc, argv, 3, 0.99f), size = arg_float(argc, argv, 4, 1);
  float* w = to_device(random_floats(n, -0.5f, 0.5f));
  float* g = to_device(random_floats(n, -size, size));
  float* m = to_device(random_floats(n, -size / 2, size / 2));
  float* v = to_device(random_floats(n, size * size / 4, size * size));
  adamw<<<ceil_div(n, 256), 256>>>(w, g, m, v, n, step, 0.01f, 0.9f, beta2, 1e-8f, 0.01f);
  print_checksum("w", w, n);
  print_checksum("m", m, n);
  print_checksum("v", v, n);
}
