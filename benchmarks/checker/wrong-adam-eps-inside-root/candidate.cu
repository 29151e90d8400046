#include "../common.h"

struct AdamConfig {
  float lr;
  float beta1;
  float beta2;
  float eps;
  float weight_decay;
  float correction1;
  float correction2;
};

__device__ __forceinline__ void adam_update(float &w, float &m, float &v, float g, const AdamConfig &c) {
  m = c.beta1 * m + (1.0f - c.beta1) * g;
  v = c.beta2 * v + (1.0f - c.beta2) * g * g;
  float step = (m / c.correction1) / sqrtf(v / c.correction2 + c.eps * c.eps);
  w -= c.lr * (step + c.weight_decay * w);
}

__global__ void adamw(float *w, float *m, float *v, const float *grad, int n, AdamConfig c) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    adam_update(w[i], m[i], v[i], grad[i], c);
}

int main(int argc, char **argv) {
  int n = arg_int(argc, argv, 1, 5000);
  AdamConfig c = {1e-3f, 0.9f, 0.999f, 1e-8f, arg_float(argc, argv, 2, 0.0f), 1.0f, 1.0f};
  float *w = to_device(random_floats(n, -1.0f, 1.0f));
  float *m = device_zeros<float>(n);
  float *v = device_zeros<float>(n);
  float *grad = to_device(random_floats(n, 0.1f, 1.0f));
  for (int step = 1; step <= 4; step++) {
    c.correction1 = 1.0f - powf(c.beta1, (float)step);
    c.correction2 = 1.0f - powf(c.beta2, (float)step);
    adamw<<<ceil_div(n, 256), 256>>>(w, m, v, grad, n, c);
  }
  report("w", w, n);
  return 0;
}
