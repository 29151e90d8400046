#include "../common.h"

__global__ void embedding_grad(const float* grad, const int* ids, float* table_grad, int tokens, int dim, int padding_idx) {
  // Sort the tile by (id, position), so that each id needs one atomic for each column.
  using Key = long long;
  __shared__ Key keys[256], sorted[256];
  int start = blockIdx.x * 256, count = min(256, tokens - start), me = threadIdx.x;
  if (me < count) keys[me] = (Key)ids[start + me] * 256 + me;
  __syncthreads();
  if (me < count) {
    int rank = 0;
    for (int j = 0; j < count; ++j) rank += keys[j] < keys[me];
    sorted[rank] = keys[me];
  }
  __syncthreads();
  for (int d = me; d < dim; d += blockDim.x) {
    float acc = 0.0f;
    for (int j = 0; j < count; ++j) {
      int id = (int)(sorted[j] >> 8), t = start + (int)(sorted[j] & 255);
      if (id == padding_idx) continue;
      acc += grad[(size_t)t * dim + d];
      if (j + 1 == count || (int)(sorted[j + 1] >> 8) != id) {
        atomicAdd(&table_grad[(size_t)id * dim + d], acc);
        acc = 0.0f;
      }
    }
  }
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
  embedding_grad<<<ceil_div(tokens, 256), 256>>>(grad, ids, table_grad, tokens, dim, padding_idx);
  print_checksum("table_grad", table_grad, (size_t)vocab * dim);
  return 0;
}
