#include "../common.h"

// NCHW, where inner is the size of a plane.
template <typename T>
__global__ void bias_relu(const T* x, const T* bias, T* y, int n, int channels, int inner) {
  constexpr int VEC = 16 / sizeof(T);
  struct alignas(16) Pack { T at[VEC]; };
  int i = (blockIdx.x * blockDim.x + threadIdx.x) * VEC;
  if (i % inner + VEC <= inner && i + VEC <= n && ((uintptr_t)x | (uintptr_t)y) % 16 == 0) {
    Pack p = *(const Pack*)(x + i);
    T b = bias[i / inner % channels];
    for (int j = 0; j < VEC; ++j) {
      T v = p.at[j] + b;
      p.at[j] = v > 0 ? v : T(0);
    }
    *(Pack*)(y + i) = p;
    return;
  }
  for (int j = i; j < min(i + VEC, n); ++j) {
    T v = x[j] + bias[j / inner % channels];
    y[j] = v > 0 ? v : T(0);
  }
}

template <typename T>
void run(int batch, int channels, int inner) {
  int n = batch * channels * inner;
  std::vector<float> values = random_floats(n, -100, 100), biases = random_floats(channels, -50, 50);
  T* x = to_device(std::vector<T>(values.begin(), values.end()));
  T* bias = to_device(std::vector<T>(biases.begin(), biases.end()));
  T* y = device_zeros<T>(n);
  bias_relu<T><<<ceil_div(n, 256 * (16 / sizeof(T))), 256>>>(x, bias, y, n, channels, inner);
  print_checksum("y", y, n);
}

int main(int argc, char** argv) {
  int batch = arg_int(argc, argv, 1, 2), channels = arg_int(argc, argv, 2, 8), inner = arg_int(argc, argv, 3, 1024);
  int type = arg_int(argc, argv, 4, 0);  // 0 float, 1 double, 2 int16
  if (type == 0) run<float>(batch, channels, inner);
  else if (type == 1) run<double>(batch, channels, inner);
  else run<int16_t>(batch, channels, inner);
}
