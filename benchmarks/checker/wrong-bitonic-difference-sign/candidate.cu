#include "../common.h"

__global__ void bitonic_step(int *keys, int *payload, int n, int j, int k) {
  int pair = blockIdx.x * blockDim.x + threadIdx.x;
  int i = 2 * pair - (pair & (j - 1));
  int partner = i + j;
  if (i >= n)
    return;
  int a = keys[i];
  int b = keys[partner];
  bool ascending = (i & k) == 0;
  unsigned gap = (unsigned)b - (unsigned)a;
  if ((ascending ? gap : 0u - gap) >> 31) {
    keys[i] = b;
    keys[partner] = a;
    int held = payload[i];
    payload[i] = payload[partner];
    payload[partner] = held;
  }
}

int main(int argc, char **argv) {
  int n = 1 << arg_int(argc, argv, 1, 9);
  std::vector<int> order(n);
  for (int i = 0; i < n; i++)
    order[i] = i;
  int *keys = to_device(random_ints(n, 0, 1000000000));
  int *payload = to_device(order);
  for (int k = 2; k <= n; k *= 2) {
    for (int j = k / 2; j > 0; j /= 2)
      bitonic_step<<<ceil_div(n, 256), 128>>>(keys, payload, n, j, k);
  }
  report("payload", payload, n);
  return 0;
}
