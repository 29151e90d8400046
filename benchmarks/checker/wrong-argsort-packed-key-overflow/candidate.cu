#include "../common.h"

constexpr int BLOCK = 128;

// A stable argsort of each row, by counting the entries that come before each one.
__global__ void argsort(const int* keys, int* order, int length) {
  const int* row = keys + blockIdx.x * length;
  if (length <= BLOCK) {
    __shared__ int packed[BLOCK];
    int i = threadIdx.x;
    if (i < length) packed[i] = (int)((unsigned)row[i] * BLOCK + i);
    __syncthreads();
    if (i >= length) return;
    int own = packed[i], rank = 0;
    for (int j = 0; j < length; ++j) rank += packed[j] < own;
    order[blockIdx.x * length + rank] = i;
    return;
  }
  for (int i = threadIdx.x; i < length; i += BLOCK) {
    int key = row[i], rank = 0;
    for (int j = 0; j < length; ++j) rank += row[j] < key || (row[j] == key && j < i);
    order[blockIdx.x * length + rank] = i;
  }
}

int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 12);
  int length = arg_int(argc, argv, 2, 100);
  int limit = arg_int(argc, argv, 3, 5000);
  int* keys = to_device(random_ints(rows * length, 0, limit));
  int* order = device_zeros<int>(rows * length);
  argsort<<<rows, BLOCK>>>(keys, order, length);
  print_checksum("order", order, rows * length);
  return 0;
}
