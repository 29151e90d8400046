#include "../common.h"

constexpr int kThreads = 64;

constexpr int kChunk = 16;

__global__ void embedding_backward(const float* grad_out, const int* ids, float* grad_table,
                                   int tokens, int dim) {
  int begin = blockIdx.x * kChunk;
  int end = min(begin + kChunk, tokens);
  for (int d = threadIdx.x; d < dim; d += kThreads) {
    for (int t = begin; t < end; ++t) {
      atomicAdd(&grad_table[(size_t)ids[t] * dim + d], grad_out[(size_t)t * dim + d]);
    }
  }
}

int main(int argc, char** argv) {
  int tokens = arg_int(argc, argv, 1, 600);
  int vocab = arg_int(argc, argv, 2, 20);
  int dim = arg_int(argc, argv, 3, 48);
  int presorted = arg_int(argc, argv, 4, 1);
  std::vector<int> token_ids = random_ints(tokens, 0, vocab);
  if (presorted) std::sort(token_ids.begin(), token_ids.end());
  float* grad_out = to_device(random_floats((size_t)tokens * dim, -1.0f, 1.0f));
  int* ids = to_device(token_ids);
  float* grad_table = device_zeros<float>((size_t)vocab * dim);
  embedding_backward<<<ceil_div(tokens, kChunk), kThreads>>>(grad_out, ids, grad_table, tokens, dim);
  print_checksum("grad_table", grad_table, (size_t)vocab * dim);
  return 0;
}
