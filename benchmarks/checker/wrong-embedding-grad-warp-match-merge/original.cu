#include "../common.h"

constexpr int TILE = 256;

// Adds the gradient of each token to its row of the table. A block takes TILE tokens, and a warp one at a time.
__global__ void embedding_grad(const int* ids, const float* grad_out, float* grad_table, int tokens, int dim,
                               int padding_id) {
  int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  int base = blockIdx.x * TILE;
  for (int t = base + warp; t < min(base + TILE, tokens); t += TILE / 32) {
    int id = ids[t];
    if (id == padding_id) continue;
    for (int d = lane; d < dim; d += 32) atomicAdd(&grad_table[(size_t)id * dim + d], grad_out[(size_t)t * dim + d]);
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
