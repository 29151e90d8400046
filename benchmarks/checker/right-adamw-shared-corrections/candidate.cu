#include "../common.h"

__global__ void adamw(float* p, const float* g, float* m, float* v, int n, int step, float lr, float beta1,
                      float beta2, float eps, float decay) {
  __shared__ float inverse[2];
  if (threadIdx.x < 2) inverse[threadIdx.x] = 1 / (1 - powf(threadIdx.x ? beta2 : beta1, step));
  __syncthreads();
  float r1 = inverse[0], r2 = inverse[1];
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    int i = blockIdx.x * 1024 + j * 256 + threadIdx.x;
    if (i >= n) break;
    float gi = g[i], mi = beta1 * m[i] + (1 - beta1) * gi, vi = beta2 * v[i] + (1 - beta2) * gi * gi;
    m[i] = mi, v[i] = vi;
    p[i] -= lr * (mi * r1 / (sqrtf(vi * r2) + eps) + decay * p[i]);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000), step = arg_int(argc, argv, 2, 10);
  float beta2 = arg_float(argc, argv, 3, 0.999f);
  int unseen = arg_int(argc, argv, 4, 0);  // trailing weights that have never had a gradient
  std::vector<float> hg = random_floats(n, -1, 1), hm = random_floats(n, -0.5f, 0.5f), hv = random_floats(n, 0.01f, 0.3f);
  for (int i = n - unseen; i < n; ++i) hg[i] = hm[i] = hv[i] = 0;
  float *p = to_device(random_floats(n, -0.1f, 0.1f)), *g = to_device(hg), *m = to_device(hm), *v = to_device(hv);
  adamw<<<ceil_div(n, 1024), 256>>>(p, g, m, v, n, step, 1e-2f, 0.9f, beta2, 1e-8f, 0.1f);
  print_checksum("p", p, n);
  print_checksum("m", m, n);
  print_checksum("v", v, n);
}
