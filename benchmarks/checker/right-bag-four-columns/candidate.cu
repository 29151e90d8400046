#include "../common.h"

enum Pooling { POOL_SUM, POOL_MEAN };

__global__ void embedding_bag(const float *table, const int *ids, const int *offsets, float *out, int dim, int mode, int padding_idx) {
  int bag = blockIdx.x;
  int begin = offsets[bag];
  int end = offsets[bag + 1];
  for (int d = threadIdx.x; d < dim; d += 128) {
    float sum[4] = {0.0f, 0.0f, 0.0f, 0.0f};
    int used = 0;
    for (int k = begin; k < end; k++) {
      int id = ids[k];
      if (id == padding_idx)
        continue;
      const float *row = table + (size_t)id * dim;
#pragma unroll
      for (int j = 0; j < 4; j++) {
        if (d + 32 * j < dim)
          sum[j] += row[d + 32 * j];
      }
      used++;
    }
#pragma unroll
    for (int j = 0; j < 4; j++) {
      if (d + 32 * j < dim)
        out[(size_t)bag * dim + d + 32 * j] = mode == POOL_MEAN && used > 0 ? sum[j] / used : sum[j];
    }
  }
}

int main(int argc, char **argv) {
  int bags = arg_int(argc, argv, 1, 60);
  int dim = arg_int(argc, argv, 2, 96);
  int mode = arg_int(argc, argv, 3, POOL_SUM);
  int padding_idx = arg_int(argc, argv, 4, -1);
  const int vocabulary = 400;
  std::vector<int> starts = random_offsets(bags, 1, 14);
  float *table = to_device(random_floats((size_t)vocabulary * dim, -1.0f, 1.0f));
  int *ids = to_device(random_ints(starts.back(), 0, vocabulary));
  int *offsets = to_device(starts);
  float *out = device_zeros<float>((size_t)bags * dim);
  embedding_bag<<<bags, 32>>>(table, ids, offsets, out, dim, mode, padding_idx);
  report("out", out, (size_t)bags * dim);
  return 0;
}
