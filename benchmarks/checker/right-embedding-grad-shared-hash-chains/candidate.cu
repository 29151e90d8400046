#include "../common.h"

constexpr int TILE = 256;

// Adds the gradient of each token to its row of the table. Equal ids are merged before the atomic.
__global__ void embedding_grad(const int* ids, const float* grad_out, float* grad_table, int tokens, int dim,
                               int padding_id) {
  int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  int base = blockIdx.x * TILE;
  constexpr int SLOTS = 2 * TILE;
  __shared__ int slot_id[SLOTS], slot_head[SLOTS], next[TILE];
  for (int s = threadIdx.x; s < SLOTS; s += TILE) slot_id[s] = padding_id, slot_head[s] = -1;
  __syncthreads();

  int t = base + threadIdx.x;
  int my_id = t < tokens ? ids[t] : padding_id;
  if (my_id != padding_id) {
    unsigned s = ((unsigned)my_id * 2654435761u >> 16) % SLOTS;
    for (;; s = (s + 1) % SLOTS) {
      int seen = atomicCAS(&slot_id[s], padding_id, my_id);
      if (seen == padding_id || seen == my_id) break;
    }
    next[threadIdx.x] = atomicExch(&slot_head[s], (int)threadIdx.x);
  }
  __syncthreads();

  for (int s = warp; s < SLOTS; s += TILE / 32) {
    int id = slot_id[s];
    if (id == padding_id) continue;
    for (int d = lane; d < dim; d += 32) {
      float sum = 0.0f;
      for (int j = slot_head[s]; j >= 0; j = next[j]) sum += grad_out[(size_t)(base + j) * dim + d];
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
