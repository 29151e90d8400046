#include "../common.h"

constexpr unsigned FULL = 0xffffffffu;

__device__ __forceinline__ float warp_sum(float v) {
  for (int o = 16; o > 0; o >>= 1) v += __shfl_xor_sync(FULL, v, o);
  return v;
}

// `ids` is sorted, and source[i] is the row of `grad` that belongs to ids[i]. The warp at the start of each run of
// equal ids sums the run's gradients, takes a step, and brings the row back within max_norm. `summed` keeps the sums.
__global__ void rowwise_adagrad(const int* ids, const int* source, const float* grad, float* summed, float* table,
                                float* state, int n, int dim, float lr, float eps, float max_norm) {
  int start = blockIdx.x * 4 + (threadIdx.x >> 5), lane = threadIdx.x & 31;
  if (start >= n) return;
  int id = ids[start];
  if (start > 0 && ids[start - 1] == id) return;
  float *row = table + (size_t)id * dim, *total = summed + (size_t)start * dim;
  float squares = 0.f;
  for (int d = lane; d < dim; d += 32) {
    float g = 0.f;
    for (int i = start; i < n && ids[i] == id; ++i) g += grad[(size_t)source[i] * dim + d];
    total[d] = g;
    squares += g * g;
  }
  float history = state[id] + warp_sum(squares) / dim;
  __syncwarp();
  if (lane == 0) state[id] = history;
  float step = lr / (sqrtf(history) + eps), norm = 0.f;
  for (int d = lane; d < dim; d += 32) {
    float w = row[d] - step * total[d];
    row[d] = w;
    norm += w * w;
  }
  norm = sqrtf(warp_sum(norm));
  if (norm > max_norm)
    for (int d = lane; d < dim; d += 32) row[d] *= max_norm / norm;
}

// Arguments: lookups, table rows, dim, max_norm, lookups of each id (0: random ids), lr.
int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 400), rows = arg_int(argc, argv, 2, 300), dim = arg_int(argc, argv, 3, 64);
  float max_norm = arg_float(argc, argv, 4, 10.f), lr = arg_float(argc, argv, 6, 0.05f);
  int repeats = arg_int(argc, argv, 5, 0);
  std::vector<int> ids = random_ints(n, 0, rows), source(n);
  for (int i = 0; repeats > 0 && i < n; ++i) ids[i] = i / repeats % rows;
  std::sort(ids.begin(), ids.end());
  for (int i = 0; i < n; ++i) source[i] = i;
  for (int i = n - 1; i > 0; --i) std::swap(source[i], source[random_int(0, i + 1)]);
  int *d_ids = to_device(ids), *d_source = to_device(source);
  float *grad = to_device(random_floats((size_t)n * dim, -1, 1)), *summed = device_zeros<float>((size_t)n * dim);
  float *table = to_device(random_floats((size_t)rows * dim, -1, 1)), *state = to_device(random_floats(rows, 0.01f, 0.1f));
  rowwise_adagrad<<<ceil_div(n, 4), 128>>>(d_ids, d_source, grad, summed, table, state, n, dim, lr, 1e-8f, max_norm);
  print_checksum("table", table, (size_t)rows * dim);
  print_checksum("state", state, rows);
}
