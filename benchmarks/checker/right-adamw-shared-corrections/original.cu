#include "../common.h"

__global__ void adamw(float* p, const float* g, float* m, float* v, int n, int step, float lr, float beta1,
                      float beta2, float eps, float decay) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float c1 = 1 - powf(beta1, step), c2 = 1 - powf(beta2, step);
  float mi = beta1 * m[i] + (1 - beta1) * g[i];
  float vi = beta2 * v[i] + (1 - beta2) * g[i] * g[i];
  m[i] = mi, v[i] = vi;
  p[i] -= lr * (mi / c1 / (sqrtf(vi / c2) + eps) + decay * p[i]);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000), step = arg_int(argc, argv, 2, 10);
  float beta2 = arg_float(argc, argv, 3, 0.999f);
  int unseen = arg_int(argc, argv, 4, 0);  // trailing weights that have never had a gradient
  std::vector<float> hg = random_floats(n, -1, 1), hm = random_floats(n, -0.5f, 0.5f), hv = random_floats(n, 0.01f, 0.3f);
  for (int i = n - unseen; i < n; ++i) hg[i] = hm[i] = hv[i] = 0;
  float *p = to_device(random_floats(n, -0.1f, 0.1f)), *g = to_device(hg), *m = to_device(hm), *v = to_device(hv);
  adamw<<<ceil_div(n, 256), 256>>>(p, g, m, v, n, step, 1e-2f, 0.9f, beta2, 1e-8f, 0.1f);
  print_checksum("p", p, n);
  print_checksum("m", m, n);
  print_checksum("v", v, n);
}
