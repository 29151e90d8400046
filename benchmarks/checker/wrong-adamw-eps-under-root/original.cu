#include "../common.h"

__global__ void adamw(float* p, const float* g, float* m, float* v, int n, float lr, float beta1, float beta2,
                      float eps, float decay, int step) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float c1 = 1.0f - powf(beta1, (float)step), c2 = 1.0f - powf(beta2, (float)step);
  float mi = beta1 * m[i] + (1.0f - beta1) * g[i];
  float vi = beta2 * v[i] + (1.0f - beta2) * g[i] * g[i];
  m[i] = mi;
  v[i] = vi;
  p[i] -= lr * ((mi / c1) / (sqrtf(vi / c2) + eps) + decay * p[i]);
}

// Arguments: n step beta2 eps grad_size
int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 1000);
  int step = arg_int(argc, argv, 2, 200);
  float beta2 = arg_float(argc, argv, 3, 0.999f);
  float eps = arg_float(argc, argv, 4, 1e-8f);
  float grad_size = arg_float(argc, argv, 5, 1.0f);
  float* p = to_device(random_floats(n, -0.5f, 0.5f));
  float* g = to_device(random_floats(n, -grad_size, grad_size));
  float* m = to_device(random_floats(n, -0.3f * grad_size, 0.3f * grad_size));
  float* v = to_device(random_floats(n, 0.05f * grad_size * grad_size, 0.3f * grad_size * grad_size));
  adamw<<<ceil_div(n, 256), 256>>>(p, g, m, v, n, 1e-3f, 0.9f, beta2, eps, 0.01f, step);
  print_checksum("p", p, n);
  print_checksum("m", m, n);
  print_checksum("v", v, n);
  return 0;
}
