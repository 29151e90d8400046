#include "../common.h"

constexpr int BLOCK = 128;

constexpr unsigned FULL_MASK = 0xffffffffu;

__device__ float warp_sum(float value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(FULL_MASK, value, step);
  return value;
}

__global__ void sensor_variance(const float* reading, float* variance, int sensors, int samples) {
  int sensor = blockIdx.x * (BLOCK / 32) + threadIdx.x / 32;
  int lane = threadIdx.x % 32;
  if (sensor >= sensors) return;
  const float* series = reading + (size_t)sensor * samples;
  float sum = 0.0f, squares = 0.0f;
  for (int t = lane; t < samples; t += 32) {
    float value = series[t];
    sum += value;
    squares += value * value;
  }
  float mean = warp_sum(sum) / samples;
  float mean_square = warp_sum(squares) / samples;
  if (lane == 0) variance[sensor] = fmaxf(mean_square - mean * mean, 0.0f);
}

int main(int argc, char** argv) {
  int sensors = arg_int(argc, argv, 1, 100);
  int samples = arg_int(argc, argv, 2, 200);
  float level = arg_float(argc, argv, 3, 0.0f);
  float noise = arg_float(argc, argv, 4, 1.0f);

  float* reading = to_device(random_floats((size_t)sensors * samples, level - noise, level + noise));
  float* variance = device_zeros<float>(sensors);

  sensor_variance<<<ceil_div(sensors, BLOCK / 32), BLOCK>>>(reading, variance, sensors, samples);
  print_checksum("variance", variance, sensors);
}
