#include "../common.h"

constexpr int BLOCK = 128;

__global__ void assign(const float* points, const float* centers, int* label, int n, int k, int dim) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i >= n) return;
  const float* point = points + (size_t)i * dim;
  float nearest = INFINITY;
  int choice = 0;
  for (int c = 0; c < k; ++c) {
    float distance = 0.0f;
    for (int d = 0; d < dim; ++d) {
      float gap = point[d] - centers[c * dim + d];
      distance += gap * gap;
    }
    if (distance < nearest) {
      nearest = distance;
      choice = c;
    }
  }
  label[i] = choice;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 1000);
  int k = arg_int(argc, argv, 2, 10);
  int dim = arg_int(argc, argv, 3, 6);
  float lo = arg_float(argc, argv, 4, -1.0f);
  float hi = arg_float(argc, argv, 5, 1.0f);
  float* points = to_device(random_floats(n * dim, lo, hi));
  float* centers = to_device(random_floats(k * dim, lo, hi));
  int* label = device_zeros<int>(n);
  assign<<<ceil_div(n, BLOCK), BLOCK>>>(points, centers, label, n, k, dim);
  print_checksum("label", label, n);
  return 0;
}
