#include "../common.h"

__global__ void advect(const float* q, const float* velocity, float* out, int n, float dt) {
  __shared__ float tile[256 + 64];
  int base = blockIdx.x * 256, i = base + threadIdx.x;
  for (int j = threadIdx.x; j < 320; j += 256) tile[j] = q[((base + j - 32) % n + n) % n];
  __syncthreads();
  if (i >= n) return;
  float shift = -velocity[i] * dt, whole = floorf(shift), f = shift - whole;
  int a = min(max((int)threadIdx.x + 32 + (int)whole, 0), 318);
  out[i] = (1.0f - f) * tile[a] + f * tile[a + 1];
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
