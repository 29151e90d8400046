#include "../common.h"

// Value at risk and expected shortfall from the worst scenarios of each portfolio, one block for each.
typedef unsigned long long Key;
constexpr int THREADS = 128;

// Keys are distinct and above zero, and a larger loss has a larger key.
__device__ Key key_of(float loss, int scenario) {
  unsigned bits = __float_as_uint(loss);
  bits ^= bits >> 31 ? 0xffffffffu : 0x80000000u;
  return (Key)bits << 32 | ~(unsigned)scenario;
}

__device__ int scenario_of(Key key) { return (int)~(unsigned)key; }

__device__ Key block_max(Key key) {
  __shared__ Key partial[THREADS / 32];
  for (int s = 16; s; s >>= 1) key = max(key, __shfl_xor_sync(0xffffffffu, key, s));
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = key;
  __syncthreads();
  for (int w = 0; w < THREADS / 32; ++w) key = max(key, partial[w]);
  __syncthreads();
  return key;
}

// This thread's worst scenario among those whose keys are below `limit`.
__device__ Key worst_below(const float* loss, int scenarios, Key limit) {
  Key best = 0;
  for (int s = threadIdx.x; s < scenarios; s += THREADS) {
    Key key = key_of(loss[s], s);
    if (key < limit) best = max(best, key);
  }
  return best;
}

__global__ void shortfall(const float* losses, float* value_at_risk, float* expected, int scenarios, int tail) {
  const float* loss = losses + (size_t)blockIdx.x * scenarios;
  int rounds = min(tail, scenarios);
  Key last = ~0ull;
  float sum = 0.0f;
  if (rounds <= 16) {
    // One pass keeps each thread's six worst in registers. The rounds then only merge these lists.
    constexpr int KEEP = 6;
    Key top[KEEP] = {};
    for (int s = threadIdx.x; s < scenarios; s += THREADS) {
      Key key = key_of(loss[s], s);
#pragma unroll
      for (int k = 0; k < KEEP; ++k) {
        Key larger = max(top[k], key);
        key = min(top[k], key);
        top[k] = larger;
      }
    }
    for (int r = 0; r < rounds; ++r) {
      Key head = 0;
#pragma unroll
      for (int k = 0; k < KEEP; ++k) head = max(head, top[k] < last ? top[k] : 0);
      last = block_max(head);
      sum += loss[scenario_of(last)];
    }
  } else {
    for (int r = 0; r < rounds; ++r) {
      last = block_max(worst_below(loss, scenarios, last));
      sum += loss[scenario_of(last)];
    }
  }
  if (threadIdx.x == 0 && rounds > 0) {
    value_at_risk[blockIdx.x] = loss[scenario_of(last)];
    expected[blockIdx.x] = sum / rounds;
  }
}

int main(int argc, char** argv) {
  int portfolios = arg_int(argc, argv, 1, 8), scenarios = arg_int(argc, argv, 2, 1000);
  int tail = arg_int(argc, argv, 3, 10);
  int ladder = arg_int(argc, argv, 4, 0);  // if not 0, scenarios step through a ladder of this many growing shocks
  std::vector<float> losses = random_floats((size_t)portfolios * scenarios, -100.0f, 100.0f);
  if (ladder)
    for (size_t i = 0; i < losses.size(); ++i) losses[i] = 0.01f * losses[i] + 500.0f * (i % scenarios % ladder) / ladder;
  float* d_losses = to_device(losses);
  float* value_at_risk = device_zeros<float>(portfolios);
  float* expected = device_zeros<float>(portfolios);
  shortfall<<<portfolios, THREADS>>>(d_losses, value_at_risk, expected, scenarios, tail);
  print_checksum("value_at_risk", value_at_risk, portfolios);
  print_checksum("expected", expected, portfolios);
  return 0;
}
