#include "../common.h"

enum Pooling { POOL_SUM, POOL_MEAN };

__global__ void embedding_bag(const float *table, const int *ids, const int *offsets, float *out, int dim, int mode, int padding_idx) {
  int bag = blockIdx.x;
  for (int d = threadIdx.x; d < dim; d += blockDim.x) {
    float sum = 0.0f;
    int used = 0;
    for (int k = offsets[bag]; k < offsets[bag + 1]; k++) {
      int id = ids[k];
      if (id == padding_idx)
        continue;
      sum += table[(size_t)id * dim + d];
      used++;
    }
    if (mode == POOL_MEAN && used > 0)
      sum /= used;
    out[(size_t)bag * dim + d] = sum;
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
  embedding_bag<<<bags, 64>>>(table, ids, offsets, out, dim, mode, padding_idx);
  report("out", out, (size_t)bags * dim);
  return 0;
}
