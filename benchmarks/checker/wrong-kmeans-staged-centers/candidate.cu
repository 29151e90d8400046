#include "../common.h"

__global__ void assign_clusters(const float *points, const float *centers, int *label, int n, int k, int dim) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  __shared__ float staged[12000];  // just under 48 KB
  if (k <= 128 && dim <= 128) {
    for (int j = threadIdx.x; j < k * dim; j += blockDim.x)
      staged[j] = centers[j];
    __syncthreads();
    centers = staged;
  }
  if (i >= n)
    return;
  const float *p = points + (size_t)i * dim;
  float best = INFINITY;
  int best_c = 0;
  for (int c = 0; c < k; c++) {
    float dist = 0.0f;
    for (int d = 0; d < dim; d++) {
      float diff = p[d] - centers[(size_t)c * dim + d];
      dist += diff * diff;
    }
    if (dist < best) {
      best = dist;
      best_c = c;
    }
  }
  label[i] = best_c;
}

int main(int argc, char **argv) {
  int n = arg_int(argc, argv, 1, 600);
  int k = arg_int(argc, argv, 2, 10);
  int dim = arg_int(argc, argv, 3, 12);
  float *points = to_managed(random_floats((size_t)n * dim, -1.0f, 1.0f));
  float *centers = to_managed(random_floats((size_t)k * dim, -1.0f, 1.0f));
  int *label = to_managed(std::vector<int>(n));
  assign_clusters<<<ceil_div(n, 128), 128>>>(points, centers, label, n, k, dim);
  report("label", label, n);
  return 0;
}
