#include "../common.h"

constexpr int SLOTS = 1021, PROBES = 32;

// Weights are fixed-point numbers, with 16384 for 1.0.
__global__ void scatter_add(const int* index, const int* weight, int* sum, int* count, int n) {
  __shared__ int keys[SLOTS], sums[SLOTS], counts[SLOTS];
  for (int s = threadIdx.x; s < SLOTS; s += 256) keys[s] = -1, sums[s] = 0, counts[s] = 0;
  __syncthreads();
  int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) {
    int key = index[i], s = (unsigned)key % SLOTS;
    for (int probe = 0; probe < PROBES; ++probe) {  // the table is at most a quarter full
      int owner = atomicCAS(&keys[s], -1, key);
      if (owner == -1 || owner == key) {
        atomicAdd(&sums[s], weight[i]);
        atomicAdd(&counts[s], 1);
        break;
      }
      s = s + 1 == SLOTS ? 0 : s + 1;
    }
  }
  __syncthreads();
  for (int s = threadIdx.x; s < SLOTS; s += 256)
    if (keys[s] != -1) atomicAdd(&sum[keys[s]], sums[s]), atomicAdd(&count[keys[s]], counts[s]);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 50000), cells = arg_int(argc, argv, 2, 4000);
  int run = arg_int(argc, argv, 3, 4);         // consecutive samples that go to one cell
  int stride = arg_int(argc, argv, 4, 1);      // from one run's cell to the next
  int least = arg_int(argc, argv, 5, -16384);  // weights go from this to 1.0
  std::vector<int> targets(n);
  for (int i = 0; i < n; ++i) targets[i] = (int)((long long)(i / run) * stride % cells);
  int *index = to_device(targets), *weight = to_device(random_ints(n, least, 16385));
  int *sum = device_zeros<int>(cells), *count = device_zeros<int>(cells);
  scatter_add<<<ceil_div(n, 256), 256>>>(index, weight, sum, count, n);
  print_checksum("sum", sum, cells);
  print_checksum("count", count, cells);
}
