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

__global__ void adamw(float *w, float *m, float *v, const float *grad, int n, AdamConfig c) {
  float inverse1 = 1.0f / c.correction1;
  float inverse2 = 1.0f / c.correction2;
  size_t stride = (size_t)gridDim.x * blockDim.x;
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < (size_t)n; i += stride) {
    float g = grad[i];
    float weight = w[i];
    float first = c.beta1 * m[i] + (1.0f - c.beta1) * g;
    float second = c.beta2 * v[i] + (1.0f - c.beta2) * g * g;
    float step = first * inverse1 / (sqrtf(second * inverse2) + c.eps);
    m[i] = first;
    v[i] = second;
    w[i] = weight - c.lr * (step + c.weight_decay * weight);
  }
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
    adamw<<<std::min(ceil_div(n, 1024), 528), 256>>>(w, m, v, grad, n, c);
  }
  report("w", w, n);
  return 0;
}
