#include "../common.h"

constexpr int BLOCK = 64;

enum Pooling { SUM, MEAN };

// One block pools the rows of one bag. Padding entries do not count.
__global__ void embedding_bag(const float* table, const int* ids, const int* offsets, float* out, int dim,
                              int padding_id, Pooling pooling) {
  int begin = offsets[blockIdx.x], end = offsets[blockIdx.x + 1];
  for (int d = threadIdx.x; d < dim; d += BLOCK) {
    float sum = 0.0f;
    int count = 0;
    for (int j = begin; j < end; ++j) {
      if (ids[j] == padding_id) continue;
      sum += table[ids[j] * dim + d];
      ++count;
    }
    out[blockIdx.x * dim + d] = pooling == MEAN && count > 0 ? sum / count : sum;
  }
}

int main(int argc, char** argv) {
  int bags = arg_int(argc, argv, 1, 60);
  int dim = arg_int(argc, argv, 2, 48);
  int longest = arg_int(argc, argv, 3, 20);
  Pooling pooling = arg_int(argc, argv, 4, 0) ? MEAN : SUM;
  int vocabulary = 500, padding_id = 0;
  std::vector<int> starts(bags + 1, 0);
  for (int b = 0; b < bags; ++b) starts[b + 1] = starts[b] + random_int(1, longest + 1);
  float* table = to_device(random_floats(vocabulary * dim, -1.0f, 1.0f));
  int* ids = to_device(random_ints(starts[bags], 0, vocabulary));
  int* offsets = to_device(starts);
  float* out = device_zeros<float>(bags * dim);
  embedding_bag<<<bags, BLOCK>>>(table, ids, offsets, out, dim, padding_id, pooling);
  print_checksum("out", out, bags * dim);
  return 0;
}
