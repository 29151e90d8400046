#include "../common.h"

// Each particle's smoothed density in a periodic box.
__global__ void density(const float* x, const float* y, float* rho, float box, float radius, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float sum = 0, r2 = radius * radius;
  for (int j = 0; j < n; ++j) {
    float dx = x[i] - x[j], dy = y[i] - y[j];
    dx -= box * rintf(dx / box);
    dy -= box * rintf(dy / box);
    float gap = r2 - (dx * dx + dy * dy);
    if (gap > 0) sum += gap * gap;
  }
  rho[i] = sum;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 600);
  float box = arg_float(argc, argv, 2, 10), radius = arg_float(argc, argv, 3, 1.5f);
  float drift = arg_float(argc, argv, 4, 0);  // how far particles have left the box, unwrapped
  int sorted = arg_int(argc, argv, 5, 0);     // whether they are kept in order of x
  std::vector<float> x = random_floats(n, -drift, box + drift), y = random_floats(n, -drift, box + drift);
  if (sorted) std::sort(x.begin(), x.end());
  float *d_x = to_device(x), *d_y = to_device(y), *rho = device_zeros<float>(n);
  density<<<ceil_div(n, 128), 128>>>(d_x, d_y, rho, box, radius, n);
  print_checksum("rho", rho, n);
}
