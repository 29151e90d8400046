#include "../common.h"

constexpr int BLOCK = 128;

constexpr int RUN = 4;

// y[i] is the mean of x[i] to x[i + window - 1].
__global__ void moving_average(const float* x, float* y, int outputs, int window) {
  int first = (blockIdx.x * BLOCK + threadIdx.x) * RUN;
  if (first >= outputs) return;
  int count = min(RUN, outputs - first);
  int core_begin = count - 1;
  float core = 0.0f;
  for (int j = core_begin; j < window; ++j) core += x[first + j];
  for (int r = 0; r < count; ++r) {
    float sum = core;
    for (int j = r; j < min(core_begin, r + window); ++j) sum += x[first + j];
    for (int j = max(window, core_begin); j < r + window; ++j) sum += x[first + j];
    y[first + r] = sum / window;
  }
}

int main(int argc, char** argv) {
  int outputs = arg_int(argc, argv, 1, 8000);
  int window = arg_int(argc, argv, 2, 24);
  float* x = to_device(random_floats(outputs + window - 1, 0.0f, 1.0f));
  float* y = device_zeros<float>(outputs);
  moving_average<<<ceil_div(outputs, RUN * BLOCK), BLOCK>>>(x, y, outputs, window);
  print_checksum("y", y, outputs);
  return 0;
}
