#include "../common.h"

constexpr int kThreads = 64;
constexpr int kTile = 512;

__global__ void embedding_bag_mean(const float* table, const int* ids, const int* offsets,
                                   float* out, int dim, int padding_id) {
  __shared__ uint16_t staged[kTile];
  int begin = offsets[blockIdx.x], end = offsets[blockIdx.x + 1];
  for (int first = 0; first < dim; first += kThreads) {
    int d = first + threadIdx.x;
    float sum = 0.0f;
    int count = 0;
    for (int base = begin; base < end; base += kTile) {
      int length = min(kTile, end - base);
      for (int j = threadIdx.x; j < length; j += kThreads) staged[j] = ids[base + j];
      __syncthreads();
      if (d < dim) {
#pragma unroll 4
        for (int j = 0; j < length; ++j) {
          int id = staged[j];
          if (id == padding_id) continue;
          sum += table[(size_t)id * dim + d];
          ++count;
        }
      }
      __syncthreads();
    }
    if (d < dim) out[(size_t)blockIdx.x * dim + d] = count > 0 ? sum / count : 0.0f;
  }
}

int main(int argc, char** argv) {
  int bags = arg_int(argc, argv, 1, 32);
  int vocab = arg_int(argc, argv, 2, 500);
  int dim = arg_int(argc, argv, 3, 48);
  int longest = arg_int(argc, argv, 4, 40);
  int padding_id = arg_int(argc, argv, 5, 0);
  std::vector<int> starts(bags + 1, 0);
  for (int b = 0; b < bags; ++b) starts[b + 1] = starts[b] + random_int(1, longest + 1);
  float* table = to_device(random_floats((size_t)vocab * dim, -1.0f, 1.0f));
  int* ids = to_device(random_ints(starts[bags], 0, vocab));
  int* offsets = to_device(starts);
  float* out = device_zeros<float>((size_t)bags * dim);
  embedding_bag_mean<<<bags, kThreads>>>(table, ids, offsets, out, dim, padding_id);
  print_checksum("out", out, (size_t)bags * dim);
  return 0;
}
