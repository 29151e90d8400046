#include "../common.h"

constexpr int kThreads = 96;

struct Entry {
  float value;
  int index;
};

__device__ bool precedes(Entry a, Entry b) {
  return a.value > b.value || (a.value == b.value && a.index < b.index);
}

__device__ Entry block_best(Entry e) {
  __shared__ Entry leaders[kThreads / 32];
  for (int offset = 16; offset > 0; offset /= 2) {
    Entry other = {__shfl_xor_sync(0xffffffffu, e.value, offset),
                   __shfl_xor_sync(0xffffffffu, e.index, offset)};
    if (precedes(other, e)) e = other;
  }
  if (threadIdx.x % 32 == 0) leaders[threadIdx.x / 32] = e;
  __syncthreads();
  for (int w = 0; w < kThreads / 32; ++w) {
    if (precedes(leaders[w], e)) e = leaders[w];
  }
  __syncthreads();
  return e;
}

__global__ void top_k(const float* scores, float* values, int* indices, int cols, int k) {
  const float* in = scores + (size_t)blockIdx.x * cols;
  Entry last = {INFINITY, -1};
  for (int rank = 0; rank < k; ++rank) {
    Entry best = {-INFINITY, INT_MAX};
    for (int c = threadIdx.x; c < cols; c += kThreads) {
      Entry e = {in[c], c};
      if (precedes(last, e) && precedes(e, best)) best = e;
    }
    last = block_best(best);
    if (threadIdx.x == 0) {
      values[blockIdx.x * k + rank] = last.value;
      indices[blockIdx.x * k + rank] = last.index;
    }
  }
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 8);
  int cols = arg_int(argc, argv, 2, 1000);
  int k = arg_int(argc, argv, 3, 8);
  int boost_period = arg_int(argc, argv, 4, 0);
  float resolution = arg_float(argc, argv, 5, 0.0f);
  k = std::min(k, cols);
  std::vector<float> logits = random_floats((size_t)rows * cols, -4.0f, 4.0f);
  for (size_t i = 0; i < logits.size(); ++i) {
    if (boost_period > 0 && i % cols % boost_period == 0) logits[i] += 10.0f;
    if (resolution > 0.0f) logits[i] = resolution * roundf(logits[i] / resolution);
  }
  float* scores = to_device(logits);
  float* values = device_zeros<float>(rows * k);
  int* indices = device_zeros<int>(rows * k);
  top_k<<<rows, kThreads>>>(scores, values, indices, cols, k);
  print_checksum("values", values, rows * k);
  print_checksum("indices", indices, rows * k);
  return 0;
}
