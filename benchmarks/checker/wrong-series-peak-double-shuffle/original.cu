#include "../common.h"

template <typename T>
__global__ void series_peak(const T* samples, T* peak, int series, int length) {
  int s = blockIdx.x * blockDim.x + threadIdx.x;
  if (s >= series) return;
  const T* row = samples + (size_t)s * length;
  T best = row[0];
  for (int k = 1; k < length; ++k)
    if (row[k] > best) best = row[k];
  peak[s] = best;
}

int main(int argc, char** argv) {
  int series = arg_int(argc, argv, 1, 30), length = arg_int(argc, argv, 2, 100), timestamps = arg_int(argc, argv, 3, 0);
  float offset = arg_float(argc, argv, 4, 0.0f);
  size_t total = (size_t)series * length;
  if (timestamps) {
    std::vector<long long> host(total);
    for (long long& t : host) t = 1700000000000000000ll + random_int(0, 1000000);
    long long* samples = to_device(host);
    long long* peak = device_zeros<long long>(series);
    series_peak<long long><<<ceil_div(series, 128), 128>>>(samples, peak, series, length);
    for (long long t : to_host(peak, series)) printf("%lld\n", t);
  } else {
    float* samples = to_device(random_floats(total, offset - 1, offset + 1));
    float* peak = device_zeros<float>(series);
    series_peak<float><<<ceil_div(series, 128), 128>>>(samples, peak, series, length);
    print_checksum("peak", peak, series);
  }
  return 0;
}
