#include "../common.h"

constexpr int BLOCK = 128;

__global__ void update_h(float* h, const float* e, int n, float courant) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i < n - 1) h[i] += courant * (e[i + 1] - e[i]);
}

__global__ void update_e(float* e, const float* h, int n, float courant) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i > 0 && i < n - 1) e[i] += courant * (h[i] - h[i - 1]);
}

__global__ void add_source(float* e, int source, float pulse) { e[source] += pulse; }

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 2000);
  int steps = arg_int(argc, argv, 2, 12);
  int source = arg_int(argc, argv, 3, n / 3);
  float courant = 0.5f;
  float* e = to_device(random_floats(n, -0.01f, 0.01f));
  float* h = to_device(random_floats(n, -0.01f, 0.01f));
  for (int step = 0; step < steps; ++step) {
    float pulse = expf(-(step - 6) * (step - 6) / 9.0f);
    update_h<<<ceil_div(n, BLOCK), BLOCK>>>(h, e, n, courant);
    update_e<<<ceil_div(n, BLOCK), BLOCK>>>(e, h, n, courant);
    add_source<<<1, 1>>>(e, source, pulse);
  }
  print_checksum("e", e, n);
  print_checksum("h", h, n);
  return 0;
}
