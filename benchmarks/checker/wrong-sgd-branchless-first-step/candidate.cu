#include "../common.h"

// On the first step the velocity holds whatever the allocator left there.
__global__ void sgd_momentum(float* param, const float* grad, float* velocity, int n, float lr, float momentum,
                             float dampening, int first_step, int nesterov) {
  float keep = first_step ? 0.0f : momentum;
  float take = first_step ? 1.0f : 1.0f - dampening;
  int first = blockIdx.x * blockDim.x * 4 + threadIdx.x;
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    int i = first + j * blockDim.x;
    if (i < n) {
      float g = grad[i];
      float u = keep * velocity[i] + take * g;
      velocity[i] = u;
      param[i] -= lr * (nesterov ? g + momentum * u : u);
    }
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 30000);
  int first_step = arg_int(argc, argv, 2, 0);
  float leftover = arg_float(argc, argv, 3, 0.0f);  // what a fresh allocation holds
  int nesterov = arg_int(argc, argv, 4, 0);
  float* param = to_device(random_floats(n, -1.0f, 1.0f));
  float* grad = to_device(random_floats(n, -1.0f, 1.0f));
  float* velocity = to_device(first_step ? std::vector<float>(n, leftover) : random_floats(n, -1.0f, 1.0f));
  sgd_momentum<<<ceil_div(n, 1024), 256>>>(param, grad, velocity, n, 0.1f, 0.9f, 0.1f, first_step, nesterov);
  print_checksum("param", param, n);
  print_checksum("velocity", velocity, n);
  return 0;
}
