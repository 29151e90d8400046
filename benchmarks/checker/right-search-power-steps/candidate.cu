#include "../common.h"

// The number of edges that are at most x[i]. The edges ascend.
__global__ void bucketize(const float *x, const float *edges, int *bucket, int n, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  float v = x[i];
  int lo = 0;
  for (int step = 1 << (31 - __clz(count | 1)); step > 0; step >>= 1) {
    int next = lo + step;
    if (next <= count && edges[next - 1] <= v)
      lo = next;
  }
  bucket[i] = lo;
}

int main(int argc, char **argv) {
  int n = arg_int(argc, argv, 1, 5000);
  int count = arg_int(argc, argv, 2, 100);
  std::vector<float> quantiles = random_floats(count, -1.0f, 1.0f);
  std::sort(quantiles.begin(), quantiles.end());
  float *x = to_device(random_floats(n, -1.2f, 1.2f));
  float *edges = to_device(quantiles);
  int *bucket = device_zeros<int>(n);
  bucketize<<<ceil_div(n, 256), 256>>>(x, edges, bucket, n, count);
  report("bucket", bucket, n);
  return 0;
}
