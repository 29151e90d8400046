#include "../common.h"

constexpr unsigned FULL = 0xffffffffu;

// The mean of each bag's rows of the table, with optional weights. Entries equal to `padding` do not count.
__global__ void embedding_bag(const float* table, const int* ids, const int* offsets, const float* weights, float* out,
                              int bags, int dim, int padding) {
  int bag = blockIdx.x * 4 + (threadIdx.x >> 5), lane = threadIdx.x & 31;
  if (bag >= bags) return;
  int begin = offsets[bag], end = offsets[bag + 1];
  for (int first = 0; first < dim; first += 64) {
    int d = first + lane, count = 0;
    float a = 0.f, b = 0.f;
    for (int chunk = begin; chunk < end; chunk += 32) {
      int i = chunk + lane, id = i < end ? ids[i] : padding;
      float weight = weights && id != padding ? weights[i] : 1.f;
      unsigned live = __ballot_sync(FULL, id != padding);
      count += __popc(live);
      for (; live; live &= live - 1) {
        int from = __ffs(live) - 1;
        const float* row = table + (size_t)__shfl_sync(FULL, id, from) * dim;
        float w = __shfl_sync(FULL, weight, from);
        if (d < dim) a += w * row[d];
        if (d + 32 < dim) b += w * row[d + 32];
      }
    }
    if (d < dim) out[(size_t)bag * dim + d] = a / max(count, 1);
    if (d + 32 < dim) out[(size_t)bag * dim + d + 32] = b / max(count, 1);
  }
}

// Arguments: bags, table rows, dim, longest bag, weighted, data (0: unrelated bags, 1: one history and a new last item).
int main(int argc, char** argv) {
  int bags = arg_int(argc, argv, 1, 120), rows = arg_int(argc, argv, 2, 2000), dim = arg_int(argc, argv, 3, 48);
  int longest = arg_int(argc, argv, 4, 24), weighted = arg_int(argc, argv, 5, 0), data = arg_int(argc, argv, 6, 0);
  std::vector<int> offsets(bags + 1, 0);
  for (int b = 0; b < bags; ++b) offsets[b + 1] = offsets[b] + (data == 1 ? longest : random_int(1, longest + 1));
  std::vector<int> ids = random_ints(offsets[bags], 0, rows);
  for (int i = 0; i < offsets[bags]; ++i) {
    if (i % 11 == 7) ids[i] = 0;
    if (data == 1 && i % longest != longest - 1) ids[i] = ids[i % longest];
  }
  float *table = to_device(random_floats((size_t)rows * dim, -1, 1)), *out = device_zeros<float>((size_t)bags * dim);
  float* weights = weighted ? to_device(random_floats(ids.size(), 0.1f, 2.f)) : nullptr;
  int *d_ids = to_device(ids), *d_offsets = to_device(offsets);
  embedding_bag<<<ceil_div(bags, 4), 128>>>(table, d_ids, d_offsets, weights, out, bags, dim, 0);
  print_checksum("out", out, (size_t)bags * dim);
}
