#include "../common.h"

// Each particle's smoothed density in a periodic box, through shared tiles.
__global__ void density(const float* x, const float* y, float* rho, float box, float radius, int n) {
  __shared__ float sx[128], sy[128];
  int t = threadIdx.x, i = blockIdx.x * 128 + t;
  float px = x[min(i, n - 1)], py = y[min(i, n - 1)], sum = 0, r2 = radius * radius;
  for (int base = 0; base < n; base += 128) {
    int count = min(128, n - base);
    __syncthreads();
    if (t < count) sx[t] = x[base + t], sy[t] = y[base + t];
    __syncthreads();
    if (count == 128) {  // skip a full tile that is out of reach along x
      float lo = INFINITY, hi = -INFINITY;
      for (int j = t % 32; j < 128; j += 32) lo = fminf(lo, sx[j]), hi = fmaxf(hi, sx[j]);
      for (int d = 16; d > 0; d /= 2) {
        lo = fminf(lo, __shfl_xor_sync(~0u, lo, d));
        hi = fmaxf(hi, __shfl_xor_sync(~0u, hi, d));
      }
      float away = px - 0.5f * (lo + hi);
      if (fabsf(away) > 0.5f * (hi - lo) + radius) count = 0;
    }
    for (int j = 0; j < count; ++j) {
      float dx = px - sx[j], dy = py - sy[j];
      dx -= box * rintf(dx / box);
      dy -= box * rintf(dy / box);
      float gap = r2 - (dx * dx + dy * dy);
      if (gap > 0) sum += gap * gap;
    }
  }
  if (i < n) rho[i] = sum;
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
