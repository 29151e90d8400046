#include "../common.h"

constexpr int TILE = 256;

// Adds the gradient of each token to its row of the table. Equal ids are merged before the atomic.
__global__ void embedding_grad(const int* ids, const float* grad_out, float* grad_table, int tokens, int dim,
                               int padding_id) {
  int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  int base = blockIdx.x * TILE;
  __shared__ unsigned keys[TILE], sorted[TILE];
  int count = min(TILE, tokens - base);
  bool live = (int)threadIdx.x < count && ids[base + threadIdx.x] != padding_id;
  unsigned key = live ? (unsigned)ids[base + threadIdx.x] * TILE + threadIdx.x : UINT_MAX;
  keys[threadIdx.x] = key;
  int total = __syncthreads_count(live);
  if (live) {
    int rank = 0;
    for (int i = 0; i < count; ++i) rank += keys[i] < key;
    sorted[rank] = key;
  }
  __syncthreads();

  for (int i = warp; i < total; i += TILE / 32) {
    unsigned id = sorted[i] / TILE;
    if (i > 0 && sorted[i - 1] / TILE == id) continue;
    for (int d = lane; d < dim; d += 32) {
      float sum = 0.0f;
      for (int j = i; j < total && sorted[j] / TILE == id; ++j)
        sum += grad_out[(size_t)(base + sorted[j] % TILE) * dim + d];
      atomicAdd(&grad_table[(size_t)id * dim + d], sum);
    }
  }
}

int main(int argc, char** argv) {
  int tokens = arg_int(argc, argv, 1, 300), vocab = arg_int(argc, argv, 2, 5000), dim = arg_int(argc, argv, 3, 16);
  std::vector<int> ids = random_ints(tokens, 1, vocab);
  for (int t = 0; t < tokens; ++t)
    if (t % 50 >= 45) ids[t] = 0;
  int* d_ids = to_device(ids);
  float* grad_out = to_device(random_floats((size_t)tokens * dim, -1.0f, 1.0f));
  float* grad_table = device_zeros<float>((size_t)vocab * dim);
  embedding_grad<<<ceil_div(tokens, TILE), TILE>>>(d_ids, grad_out, grad_table, tokens, dim, 0);
  print_checksum("grad_table", grad_table, (size_t)vocab * dim);
}
