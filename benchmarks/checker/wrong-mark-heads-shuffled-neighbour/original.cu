#include "../common.h"

// First step of removing duplicates from a sorted edge list: flags the first key of each run, and counts the runs.
__global__ void mark_heads(const unsigned long long* keys, int* head, int* runs, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int first = i == 0 || keys[i] != keys[i - 1];
  head[i] = first;
  if (first) atomicAdd(runs, 1);
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000);
  int sources = arg_int(argc, argv, 2, 50);
  int targets = arg_int(argc, argv, 3, 1000);
  std::vector<unsigned long long> host(n);
  for (unsigned long long& key : host) {
    unsigned long long source = random_int(0, sources);
    unsigned long long target = random_int(0, targets);
    key = source << 32 | target;
  }
  std::sort(host.begin(), host.end());
  unsigned long long* keys = to_device(host);
  int* head = device_zeros<int>(n);
  int* runs = device_zeros<int>(1);
  mark_heads<<<ceil_div(n, 256), 256>>>(keys, head, runs, n);
  print_checksum("head", head, n);
  print_checksum("runs", runs, 1);
  return 0;
}
