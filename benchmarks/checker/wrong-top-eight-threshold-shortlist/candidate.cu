#include "../common.h"

constexpr int K = 8;

// Keeps the N highest in falling order; the earlier of two equal values stays ahead.
template <int N>
__device__ void insert(float (&best)[N], int (&at)[N], float v, int c) {
  if (!(v > best[N - 1])) return;
  best[N - 1] = v, at[N - 1] = c;
  for (int k = N - 1; k > 0; --k)
    if (best[k] > best[k - 1]) {
      best[k] = best[k - 1], at[k] = at[k - 1];
      best[k - 1] = v, at[k - 1] = c;
    }
}

constexpr int CAP = 512;

__global__ void top_k(const float* x, int* top, int rows, int cols) {
  __shared__ int shortlist[CAP];
  const float* line = x + (size_t)blockIdx.x * cols;
  int lane = threadIdx.x, count = 0;
  // The least of the maxima of eight groups of lanes cannot exceed the eighth-best value.
  float bound = -INFINITY;
  for (int c = lane; c < cols; c += 32) bound = fmaxf(bound, line[c]);
  for (int d = 1; d < 4; d *= 2) bound = fmaxf(bound, __shfl_xor_sync(0xffffffffu, bound, d));
  for (int d = 4; d < 32; d *= 2) bound = fminf(bound, __shfl_xor_sync(0xffffffffu, bound, d));
  for (int base = 0; base < cols; base += 32) {
    bool keep = base + lane < cols && line[base + lane] >= bound;
    unsigned kept = __ballot_sync(0xffffffffu, keep);
    int slot = count + __popc(kept & ((1u << lane) - 1));
    if (keep && slot < CAP) shortlist[slot] = base + lane;
    count += __popc(kept);
  }
  __syncwarp();
  if (lane != 0) return;
  float best[K];
  int at[K];
  for (int k = 0; k < K; ++k) best[k] = -INFINITY, at[k] = -1;
  for (int j = 0; j < min(count, CAP); ++j) insert(best, at, line[shortlist[j]], shortlist[j]);
  for (int k = 0; k < K; ++k) top[blockIdx.x * K + k] = at[k];
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 48), cols = arg_int(argc, argv, 2, 1000);
  int period = arg_int(argc, argv, 3, 0);  // if not 0, a peak every so many columns
  std::vector<float> values = random_floats((size_t)rows * cols, 0, 1);
  if (period > 0)
    for (int r = 0; r < rows; ++r)
      for (int c = r % period; c < cols; c += period) values[(size_t)r * cols + c] += 2;
  float* x = to_device(values);
  int* top = device_zeros<int>(rows * K);
  top_k<<<rows, 32>>>(x, top, rows, cols);
  print_checksum("top", top, rows * K);
}
