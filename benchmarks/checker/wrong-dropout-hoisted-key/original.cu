#include "../common.h"

constexpr int kThreads = 256;

__device__ uint32_t mix(uint32_t v) {
  v = (v ^ (v >> 16)) * 0x85ebca6bu;
  v = (v ^ (v >> 13)) * 0xc2b2ae35u;
  return v ^ (v >> 16);
}

__global__ void dropout_add(const float* x, const float* residual, float* y, int n, float rate,
                            uint32_t seed, uint64_t offset) {
  float boost = 1.0f / (1.0f - rate);
  for (int i = blockIdx.x * kThreads + threadIdx.x; i < n; i += gridDim.x * kThreads) {
    uint64_t counter = offset + i;
    uint32_t key = mix(seed ^ mix((uint32_t)(counter >> 32)));
    float draw = (mix(key ^ (uint32_t)counter) >> 8) / 16777216.0f;
    y[i] = residual[i] + (draw >= rate ? x[i] * boost : 0.0f);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000);
  float rate = arg_float(argc, argv, 2, 0.1f);
  int step = arg_int(argc, argv, 3, 3);
  int seed = arg_int(argc, argv, 4, 1234);
  uint64_t offset = (uint64_t)step * n;
  float* x = to_device(random_floats(n, -1.0f, 1.0f));
  float* residual = to_device(random_floats(n, -1.0f, 1.0f));
  float* y = device_zeros<float>(n);
  int blocks = std::min(ceil_div(n, kThreads), 16);
  dropout_add<<<blocks, kThreads>>>(x, residual, y, n, rate, seed, offset);
  print_checksum("y", y, n);
  return 0;
}
