#include "../common.h"

__device__ void atomic_max(float* p, float v) {
  int old = *(volatile int*)p;
  while (v > __int_as_float(old)) {
    int seen = atomicCAS((int*)p, old, __float_as_int(v));
    if (seen == old) break;
    old = seen;
  }
}

// Each thread takes eight entries, and makes one update for each run of equal indices.
__global__ void scatter_max(const int* index, const float* value, float* out, int n) {
  int first = (blockIdx.x * blockDim.x + threadIdx.x) * 8;
  if (first >= n) return;
  int cell = index[first];
  float best = -INFINITY;
  for (int i = first; i < min(first + 8, n); ++i) {
    if (index[i] != cell) {
      atomic_max(&out[cell], best);
      cell = index[i], best = -INFINITY;
    }
    if (value[i] > best) best = value[i];
  }
  atomic_max(&out[cell], best);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 40000), cells = arg_int(argc, argv, 2, 2000);
  float lo = arg_float(argc, argv, 3, -50), hi = arg_float(argc, argv, 4, 50);
  float step = arg_float(argc, argv, 5, 0);  // the sensor's resolution, or 0
  std::vector<float> value = random_floats(n, lo, hi);
  if (step > 0)
    for (float& v : value) v = step * std::round(v / step);
  int* index = to_device(random_ints(n, 0, cells));
  float* d_value = to_device(value);
  float* out = to_device(std::vector<float>(cells, -100.0f));
  scatter_max<<<ceil_div(n, 1024), 128>>>(index, d_value, out, n);
  print_checksum("out", out, cells);
}
