#include "../common.h"

__global__ void advect(const float* q, const float* velocity, float* out, int n, float dt) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float shift = -velocity[i] * dt, whole = floorf(shift), f = shift - whole;
  int a = ((i + (int)whole) % n + n) % n, b = (a + 1) % n;
  out[i] = (1.0f - f) * q[a] + f * q[b];
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 1000);
  float dt = arg_float(argc, argv, 2, 0.01f), speed = arg_float(argc, argv, 3, 1.0f);
  float* q = to_device(random_floats(n, 0, 1));
  float* velocity = to_device(random_floats(n, -speed, speed));
  float* out = device_zeros<float>(n);
  advect<<<ceil_div(n, 256), 256>>>(q, velocity, out, n, dt);
  print_checksum("out", out, n);
  return 0;
}
