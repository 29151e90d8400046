#include "../common.h"

// American options on a Cox-Ross-Rubinstein tree, one block for each option.
struct Option {
  float spot, strike, years, rate, yield, vol;
  int is_call;
};

__device__ float payoff(const Option& o, float move, int level) {
  float s = __fmul_rn(o.spot, expf(move * level));
  return fmaxf(o.is_call ? s - o.strike : o.strike - s, 0.0f);
}

__global__ void binomial(const Option* options, float* price, int steps) {
  extern __shared__ float lattice[];
  Option o = options[blockIdx.x];
  float dt = o.years / steps;
  float move = o.vol * sqrtf(dt);
  float u = expf(move), d = expf(-move);
  float p = (expf((o.rate - o.yield) * dt) - d) / (u - d);
  float discount = expf(-o.rate * dt);
  float pu = discount * p, pd = discount * (1.0f - p);
  float* next = lattice;
  float* now = lattice + steps + 1;
  for (int j = threadIdx.x; j <= steps; j += blockDim.x) next[j] = payoff(o, move, 2 * j - steps);
  __syncthreads();
  for (int i = steps - 1; i >= 0; --i) {
    for (int j = threadIdx.x; j <= i; j += blockDim.x) {
      float hold = fmaf(pu, next[j + 1], pd * next[j]);
      now[j] = fmaxf(hold, payoff(o, move, 2 * j - i));
    }
    __syncthreads();
    float* t = next;
    next = now;
    now = t;
  }
  if (threadIdx.x == 0) price[blockIdx.x] = next[0];
}

int main(int argc, char** argv) {
  int count = arg_int(argc, argv, 1, 24), steps = arg_int(argc, argv, 2, 64);
  float rate = arg_float(argc, argv, 3, 0.04f), yield = arg_float(argc, argv, 4, 0.015f);
  float vol = arg_float(argc, argv, 5, 0.3f);
  std::vector<Option> options(count);
  for (int i = 0; i < count; ++i)
    options[i] = {random_float(80, 120), random_float(70, 130), random_float(0.5f, 3.0f), rate, yield,
                  vol * random_float(0.8f, 1.2f), i % 2};
  Option* d_options = to_device(options);
  float* price = device_zeros<float>(count);
  binomial<<<count, 64, 2 * (steps + 1) * sizeof(float)>>>(d_options, price, steps);
  print_checksum("price", price, count);
  return 0;
}
