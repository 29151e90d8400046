#include "../common.h"

constexpr int BLOCK = 128;

__global__ void sensor_variance(const float* reading, float* variance, int sensors, int samples) {
  int sensor = blockIdx.x * blockDim.x + threadIdx.x;
  if (sensor >= sensors) return;
  const float* series = reading + (size_t)sensor * samples;
  float sum = 0.0f;
  for (int t = 0; t < samples; ++t) sum += series[t];
  float mean = sum / samples;
  float squares = 0.0f;
  for (int t = 0; t < samples; ++t) squares += (series[t] - mean) * (series[t] - mean);
  variance[sensor] = squares / samples;
}

int main(int argc, char** argv) {
  int sensors = arg_int(argc, argv, 1, 100);
  int samples = arg_int(argc, argv, 2, 200);
  float level = arg_float(argc, argv, 3, 0.0f);
  float noise = arg_float(argc, argv, 4, 1.0f);

  float* reading = to_device(random_floats((size_t)sensors * samples, level - noise, level + noise));
  float* variance = device_zeros<float>(sensors);

  sensor_variance<<<ceil_div(sensors, BLOCK), BLOCK>>>(reading, variance, sensors, samples);
  print_checksum("variance", variance, sensors);
}
