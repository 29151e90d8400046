#include "../common.h"

__global__ void embedding_grad(const float* grad, const int* ids, float* table_grad, int tokens, int dim, int padding_idx) {
  int t = blockIdx.x, id = ids[t];
  if (id == padding_idx) return;
  for (int d = threadIdx.x; d < dim; d += blockDim.x)
    atomicAdd(&table_grad[(size_t)id * dim + d], grad[(size_t)t * dim + d]);
}

// Arguments: tokens dim vocab padding_idx
int main(int argc, char** argv) {
  int tokens = arg_int(argc, argv, 1, 300);
  int dim = arg_int(argc, argv, 2, 24);
  int vocab = arg_int(argc, argv, 3, 50);
  int padding_idx = arg_int(argc, argv, 4, 0);
  float* grad = to_device(random_floats((size_t)tokens * dim, -1.0f, 1.0f));
  int* ids = to_device(random_ints(tokens, 0, vocab));
  float* table_grad = device_zeros<float>((size_t)vocab * dim);
  embedding_grad<<<tokens, 128>>>(grad, ids, table_grad, tokens, dim, padding_idx);
  print_checksum("table_grad", table_grad, (size_t)vocab * dim);
  return 0;
}
