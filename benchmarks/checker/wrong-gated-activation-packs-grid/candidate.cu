#include "../common.h"

enum Act { RELU, SILU, MISH };

template <typename T, Act A>
__device__ T apply(T x) {
  if (A == RELU) return x > 0 ? x : T(0);
  if (A == SILU) return x / (1 + exp(-x));
  return x * tanh(log1p(exp(x)));
}

template <typename T>
struct alignas(16) Pack { T v[16 / sizeof(T)]; };

template <typename T, Act A>
__global__ void gated(const T* gate, const T* up, T* out, int n) {
  constexpr int WIDTH = 16 / sizeof(T);
  int i = (blockIdx.x * blockDim.x + threadIdx.x) * WIDTH;
  if (i + WIDTH <= n && ((uintptr_t)gate | (uintptr_t)up | (uintptr_t)out) % 16 == 0) {
    Pack<T> g = *(const Pack<T>*)(gate + i), u = *(const Pack<T>*)(up + i);
    for (int j = 0; j < WIDTH; ++j) g.v[j] = apply<T, A>(g.v[j]) * u.v[j];
    *(Pack<T>*)(out + i) = g;
  } else {
    for (int j = i; j < min(i + WIDTH, n); ++j) out[j] = apply<T, A>(gate[j]) * up[j];
  }
}

template <typename T, Act A>
void run(int n, float range) {
  std::vector<float> g = random_floats(n, -range, range), u = random_floats(n, -1, 1);
  T *gate = to_device(std::vector<T>(g.begin(), g.end())), *up = to_device(std::vector<T>(u.begin(), u.end()));
  T* out = device_zeros<T>(n);
  gated<T, A><<<ceil_div(n, 256 * 4), 256>>>(gate, up, out, n);
  print_checksum("out", out, n);
}

template <typename T>
void dispatch(int act, int n, float range) {
  if (act == RELU) run<T, RELU>(n, range);
  else if (act == SILU) run<T, SILU>(n, range);
  else run<T, MISH>(n, range);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000), act = arg_int(argc, argv, 2, SILU), doubles = arg_int(argc, argv, 3, 0);
  float range = arg_float(argc, argv, 4, 4);
  if (doubles) dispatch<double>(act, n, range);
  else dispatch<float>(act, n, range);
}
