#include "../common.h"

constexpr int kThreads = 256;

struct SgdConfig {
  float lr, momentum, dampening, weight_decay;
  int nesterov;
};

__global__ void sgd_step(float* params, const float* grads, float* velocity, int n, int step,
                         SgdConfig cfg) {
  for (int i = blockIdx.x * kThreads + threadIdx.x; i < n; i += gridDim.x * kThreads) {
    float g = grads[i] + cfg.weight_decay * params[i];
    if (cfg.momentum != 0.0f) {
      float v = g;
      if (step > 1) v = cfg.momentum * velocity[i] + (1.0f - cfg.dampening) * g;
      velocity[i] = v;
      g = cfg.nesterov ? g + cfg.momentum * v : v;
    }
    params[i] -= cfg.lr * g;
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000);
  int step = arg_int(argc, argv, 2, 5);
  float momentum = arg_float(argc, argv, 3, 0.9f);
  float dampening = arg_float(argc, argv, 4, 0.0f);
  int nesterov = arg_int(argc, argv, 5, 0);
  SgdConfig cfg = {0.1f, momentum, dampening, 5e-4f, nesterov};
  float* params = to_device(random_floats(n, -1.0f, 1.0f));
  float* grads = to_device(random_floats(n, -0.5f, 0.5f));
  float* velocity = to_device(random_floats(n, -0.5f, 0.5f));
  int blocks = std::min(ceil_div(n, kThreads), 64);
  sgd_step<<<blocks, kThreads>>>(params, grads, velocity, n, step, cfg);
  print_checksum("params", params, n);
  print_checksum("velocity", velocity, n);
  return 0;
}
