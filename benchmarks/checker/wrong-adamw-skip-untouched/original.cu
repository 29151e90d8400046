#include "../common.h"

constexpr int BLOCK = 256;

struct AdamOptions {
  float rate, beta1, beta2, eps, decay;
};

__global__ void adamw(float* weight, const float* gradient, float* m, float* v, int n, int step, AdamOptions o) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i >= n) return;
  float g = gradient[i];
  float first = o.beta1 * m[i] + (1.0f - o.beta1) * g;
  float second = o.beta2 * v[i] + (1.0f - o.beta2) * g * g;
  float correction1 = 1.0f - powf(o.beta1, step);
  float correction2 = 1.0f - powf(o.beta2, step);
  m[i] = first;
  v[i] = second;
  weight[i] -= o.rate * (first / correction1 / (sqrtf(second / correction2) + o.eps) + o.decay * weight[i]);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 8000);
  int first_step = arg_int(argc, argv, 2, 1);
  AdamOptions options = {0.01f, 0.9f, arg_float(argc, argv, 3, 0.999f), 1e-8f, arg_float(argc, argv, 4, 0.0f)};
  float* weight = to_device(random_floats(n, -1.0f, 1.0f));
  float* gradient = to_device(random_floats(n, -0.1f, 0.1f));
  float* m = device_zeros<float>(n);
  float* v = device_zeros<float>(n);
  for (int step = first_step; step < first_step + 3; ++step) {
    adamw<<<ceil_div(n, BLOCK), BLOCK>>>(weight, gradient, m, v, n, step, options);
  }
  print_checksum("weight", weight, n);
  print_checksum("m", m, n);
  print_checksum("v", v, n);
  return 0;
}
