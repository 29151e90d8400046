#include "../common.h"

constexpr unsigned FULL = 0xffffffffu;

__device__ __forceinline__ float warp_sum(float v) {
  for (int o = 16; o > 0; o >>= 1) v += __shfl_xor_sync(FULL, v, o);
  return v;
}

// Every thread gets the total. `scratch` holds one float for each warp.
__device__ float block_sum(float v, float* scratch) {
  int lane = threadIdx.x & 31;
  v = warp_sum(v);
  if (lane == 0) scratch[threadIdx.x >> 5] = v;
  __syncthreads();
  v = warp_sum(lane < (blockDim.x >> 5) ? scratch[lane] : 0.f);
  __syncthreads();
  return v;
}

constexpr int THREADS = 512;

// The mean binary cross entropy of each row. A row's positive classes are a list that is padded with -1.
__global__ void multilabel_bce(const float* logits, const int* positives, float* loss, int classes, int max_positives) {
  __shared__ float scratch[32];
  const float* row = logits + (size_t)blockIdx.x * classes;
  const int* list = positives + (size_t)blockIdx.x * max_positives;
  float sum = 0.f;
  for (int first = threadIdx.x; first < classes; first += 32 * THREADS) {
    unsigned flags = 0;
    for (int i = 0; i < max_positives; ++i) {
      unsigned offset = (unsigned)list[i] - first;
      if (offset < 32 * THREADS && offset % THREADS == 0) flags |= 1u << (offset / THREADS);
    }
    int end = first + min(32 * THREADS, classes - first);
    for (int c = first; c < end; c += THREADS, flags >>= 1) {
      float z = flags & 1 ? -row[c] : row[c];
      sum += fmaxf(z, 0.f) + log1pf(expf(-fabsf(z)));
    }
  }
  sum = block_sum(sum, scratch);
  if (threadIdx.x == 0) loss[blockIdx.x] = sum / classes;
}

// Arguments: rows, classes, length of the lists, range of the logits.
int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 12), classes = arg_int(argc, argv, 2, 2000), max_positives = arg_int(argc, argv, 3, 8);
  float range = arg_float(argc, argv, 4, 5.f);
  std::vector<int> lists = random_ints(rows * max_positives, 0, classes);
  for (int r = 0; r < rows; ++r)
    for (int i = random_int(max_positives / 2, max_positives + 1); i < max_positives; ++i) lists[r * max_positives + i] = -1;
  float *logits = to_device(random_floats((size_t)rows * classes, -range, range)), *loss = device_zeros<float>(rows);
  int* positives = to_device(lists);
  multilabel_bce<<<rows, THREADS>>>(logits, positives, loss, classes, max_positives);
  print_checksum("loss", loss, rows);
}
