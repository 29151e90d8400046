#include "../common.h"

constexpr int BLOCK = 128;

// y[i] is the mean of x[i] to x[i + window - 1].
__global__ void moving_average(const float* x, float* y, int outputs, int window) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i >= outputs) return;
  float sum = 0.0f;
  for (int j = 0; j < window; ++j) sum += x[i + j];
  y[i] = sum / window;
}

int main(int argc, char** argv) {
  int outputs = arg_int(argc, argv, 1, 8000);
  int window = arg_int(argc, argv, 2, 24);
  float* x = to_device(random_floats(outputs + window - 1, 0.0f, 1.0f));
  float* y = device_zeros<float>(outputs);
  moving_average<<<ceil_div(outputs, BLOCK), BLOCK>>>(x, y, outputs, window);
  print_checksum("y", y, outputs);
  return 0;
}
