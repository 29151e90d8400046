#include "../common.h"

__global__ void interpolate(const float* knot, const float* table, const float* query, float* out,
                            int knots, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float x = query[i];
  int lo = 0, hi = knots - 1;
  while (hi - lo > 1) {
    int mid = (lo + hi) / 2;
    if (knot[mid] <= x) {
      lo = mid;
    } else {
      hi = mid;
    }
  }
  float share = (x - knot[lo]) / (knot[lo + 1] - knot[lo]);
  out[i] = table[lo] + share * (table[lo + 1] - table[lo]);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 8000);
  int knots = arg_int(argc, argv, 2, 200);
  float grading = arg_float(argc, argv, 3, 1.05f);

  std::vector<float> knot(knots);
  for (int k = 0; k < knots; ++k) knot[k] = powf((float)k / (knots - 1), grading);
  float* d_knot = to_device(knot);
  float* table = to_device(random_floats(knots, 1.0f, 2.0f));
  float* query = to_device(random_floats(n, 0.0f, 1.0f));
  float* out = device_zeros<float>(n);

  interpolate<<<ceil_div(n, 256), 256>>>(d_knot, table, query, out, knots, n);
  print_checksum("out", out, n);
}
