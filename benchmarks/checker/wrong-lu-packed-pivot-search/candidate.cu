#include "../common.h"

// LU factorization with partial pivoting of a batch of small matrices, in place, one block for each.
__global__ void lu(float* matrices, int* pivots, int n) {
  __shared__ int pivot_row;
  float* a = matrices + (size_t)blockIdx.x * n * n;
  for (int k = 0; k < n; ++k) {
    if (n - k <= 32) {
      if (threadIdx.x < 32) {
        // Magnitudes order like their bits, so one integer reduction finds the value and its row.
        int lane = threadIdx.x;
        float v = k + lane < n ? fabsf(a[(k + lane) * n + k]) : -1.0f;
        unsigned key = v >= 0.0f ? (__float_as_uint(v) & ~31u) + 32u : 0u;
        key |= 31 - lane;
        for (int s = 16; s; s >>= 1) key = max(key, __shfl_xor_sync(0xffffffffu, key, s));
        if (lane == 0) pivot_row = pivots[blockIdx.x * n + k] = k + 31 - (key & 31);
      }
    } else if (threadIdx.x == 0) {
      int p = k;
      float best = -1.0f;
      for (int i = k; i < n; ++i) {
        float v = fabsf(a[i * n + k]);
        if (v > best) {
          best = v;
          p = i;
        }
      }
      pivot_row = pivots[blockIdx.x * n + k] = p;
    }
    __syncthreads();
    int p = pivot_row;
    if (p != k)
      for (int j = threadIdx.x; j < n; j += blockDim.x) {
        float t = a[k * n + j];
        a[k * n + j] = a[p * n + j];
        a[p * n + j] = t;
      }
    __syncthreads();
    float pivot = a[k * n + k];
    if (pivot != 0.0f)
      for (int i = k + 1 + threadIdx.x; i < n; i += blockDim.x) {
        float l = a[i * n + k] / pivot;
        a[i * n + k] = l;
        for (int j = k + 1; j < n; ++j) a[i * n + j] = fmaf(-l, a[k * n + j], a[i * n + j]);
      }
    __syncthreads();
  }
}

int main(int argc, char** argv) {
  int batch = arg_int(argc, argv, 1, 12), n = arg_int(argc, argv, 2, 16);
  int kind = arg_int(argc, argv, 3, 0);  // 0 random, 1 cosine basis, 2 equations in mixed units
  std::vector<float> a = random_floats((size_t)batch * n * n, -1.0f, 1.0f);
  for (size_t e = 0; e < a.size(); ++e) {
    int i = e / n % n, j = e % n;
    if (kind == 1) a[e] = cosf(3.14159265f * (i + 0.5f) * (n - 1 - j) / n);
    if (kind == 2 && i % 2) a[e] *= 1e-10f;
  }
  float* d_a = to_device(a);
  int* pivots = device_zeros<int>((size_t)batch * n);
  lu<<<batch, 64>>>(d_a, pivots, n);
  print_checksum("factors", d_a, a.size());
  print_checksum("pivots", pivots, (size_t)batch * n);
  return 0;
}
