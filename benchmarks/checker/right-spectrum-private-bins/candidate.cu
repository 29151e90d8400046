#include "../common.h"

constexpr int SHARED_BINS = 2048;

__global__ void energy_histogram(const int* energy, const unsigned* hits, unsigned* counts, int n,
                                 int bins, int width) {
  __shared__ unsigned local[SHARED_BINS];
  int local_bins = min(bins, SHARED_BINS);
  for (int bin = threadIdx.x; bin < local_bins; bin += blockDim.x) local[bin] = 0;
  __syncthreads();

  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    int e = energy[i];
    if (e < 0) continue;
    int bin = min(e / width, bins - 1);
    if (bin < local_bins) {
      atomicAdd(&local[bin], hits[i]);
    } else {
      atomicAdd(&counts[bin], hits[i]);
    }
  }
  __syncthreads();

  for (int bin = threadIdx.x; bin < local_bins; bin += blockDim.x) {
    if (local[bin] != 0) atomicAdd(&counts[bin], local[bin]);
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000);
  int bins = arg_int(argc, argv, 2, 200);
  int width = arg_int(argc, argv, 3, 10);
  int most_hits = arg_int(argc, argv, 4, 4);

  int* energy = to_device(random_ints(n, -width, (bins + 1) * width));
  std::vector<unsigned> hits(n);
  for (unsigned& h : hits) h = random_int(1, most_hits + 1);
  unsigned* d_hits = to_device(hits);
  unsigned* counts = device_zeros<unsigned>(bins);

  int blocks = std::min(ceil_div(n, 256), 32);
  energy_histogram<<<blocks, 256>>>(energy, d_hits, counts, n, bins, width);
  print_checksum("counts", counts, bins);
}
