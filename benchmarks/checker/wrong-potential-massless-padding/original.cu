#include "../common.h"

__global__ void potential(const float* x, const float* y, const float* z, const float* mass, float* phi, int n, float eps2) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float sum = 0;
  for (int j = 0; j < n; ++j) {
    if (j == i) continue;
    float dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
    sum += mass[j] * rsqrtf(dx * dx + dy * dy + dz * dz + eps2);
  }
  phi[i] = -sum;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 150);
  float eps2 = arg_float(argc, argv, 2, 0.01f);
  int centred = arg_int(argc, argv, 3, 0), split = arg_int(argc, argv, 4, 0);
  std::vector<float> hx = random_floats(n, -1, 1), hy = random_floats(n, -1, 1), hz = random_floats(n, -1, 1);
  if (centred) hx[0] = hy[0] = hz[0] = 0;
  for (int k = 0; k < split && k < n / 2; ++k) {  // freshly split particles start at their parent's place
    hx[n - 1 - k] = hx[k];
    hy[n - 1 - k] = hy[k];
    hz[n - 1 - k] = hz[k];
  }
  float* x = to_device(hx);
  float* y = to_device(hy);
  float* z = to_device(hz);
  float* mass = to_device(random_floats(n, 0.5f, 2));
  float* phi = device_zeros<float>(n);
  potential<<<ceil_div(n, 64), 64>>>(x, y, z, mass, phi, n, eps2);
  print_checksum("phi", phi, n);
  return 0;
}
