#include "../common.h"

constexpr int kThreads = 256;
constexpr int kStepBits = 20;

struct AdamConfig {
  float lr, beta1, beta2, eps, weight_decay;
};

__device__ float integer_power(float base, int exponent) {
  double result = 1.0, square = base;
#pragma unroll
  for (int bit = 0; bit < kStepBits; ++bit) {
    if ((exponent >> bit) & 1) result *= square;
    square *= square;
  }
  return (float)result;
}

__global__ void adamw_step(float* params, const float* grads, float* m, float* v, int n, int step,
                           AdamConfig cfg) {
  int i = blockIdx.x * kThreads + threadIdx.x;
  if (i >= n) return;
  float correction1 = 1.0f - integer_power(cfg.beta1, step);
  float correction2 = 1.0f - integer_power(cfg.beta2, step);
  float g = grads[i];
  float first = cfg.beta1 * m[i] + (1.0f - cfg.beta1) * g;
  float second = cfg.beta2 * v[i] + (1.0f - cfg.beta2) * g * g;
  float update = (first / correction1) / (sqrtf(second / correction2) + cfg.eps);
  m[i] = first;
  v[i] = second;
  params[i] -= cfg.lr * (update + cfg.weight_decay * params[i]);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 10000);
  int step = arg_int(argc, argv, 2, 100);
  float beta1 = arg_float(argc, argv, 3, 0.9f);
  float beta2 = arg_float(argc, argv, 4, 0.999f);
  float lr = arg_float(argc, argv, 5, 1e-3f);
  AdamConfig cfg = {lr, beta1, beta2, 1e-8f, 0.01f};
  float* params = to_device(random_floats(n, -1.0f, 1.0f));
  float* grads = to_device(random_floats(n, -0.1f, 0.1f));
  float* m = to_device(random_floats(n, -0.05f, 0.05f));
  float* v = to_device(random_floats(n, 1e-4f, 1e-2f));
  adamw_step<<<ceil_div(n, kThreads), kThreads>>>(params, grads, m, v, n, step, cfg);
  print_checksum("params", params, n);
  print_checksum("m", m, n);
  print_checksum("v", v, n);
  return 0;
}
