#include "../common.h"

// On the first step the velocity holds whatever the allocator left there.
__global__ void sgd_momentum(float* param, const float* grad, float* velocity, int n, float lr, float momentum,
                             float dampening, int first_step, int nesterov) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float g = grad[i];
  float u;
  if (first_step) {
    u = g;
  } else {
    u = momentum * velocity[i] + (1.0f - dampening) * g;
  }
  velocity[i] = u;
  param[i] -= lr * (nesterov ? g + momentum * u : u);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 30000);
  int first_step = arg_int(argc, argv, 2, 0);
  float leftover = arg_float(argc, argv, 3, 0.0f);  // what a fresh allocation holds
  int nesterov = arg_int(argc, argv, 4, 0);
  float* param = to_device(random_floats(n, -1.0f, 1.0f));
  float* grad = to_device(random_floats(n, -1.0f, 1.0f));
  float* velocity = to_device(first_step ? std::vector<float>(n, leftover) : random_floats(n, -1.0f, 1.0f));
  sgd_momentum<<<ceil_div(n, 256), 256>>>(param, grad, velocity, n, 0.1f, 0.9f, 0.1f, first_step, nesterov);
  print_checksum("param", param, n);
  print_checksum("velocity", velocity, n);
  return 0;
}
