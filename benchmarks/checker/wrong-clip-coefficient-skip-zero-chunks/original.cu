#include "../common.h"

constexpr int THREADS = 256;
constexpr int CHUNK = 4096;

__device__ float block_sum(float v, float* red) {
  red[threadIdx.x] = v;
  __syncthreads();
  for (int s = THREADS / 2; s > 0; s >>= 1) {
    if (threadIdx.x < s) red[threadIdx.x] += red[threadIdx.x + s];
    __syncthreads();
  }
  return red[0];
}

// The global norm of the gradient and the factor that clips it. The last block to finish adds up the partial sums.
__global__ void clip_coefficient(const float* grad, int n, float max_norm, volatile float* partial, unsigned* done,
                                 float* result) {
  __shared__ float red[THREADS];
  __shared__ bool is_last;
  int begin = blockIdx.x * CHUNK, count = min(CHUNK, n - begin);
  float sum = 0.0f;
  for (int i = threadIdx.x; i < count; i += THREADS) sum += grad[begin + i] * grad[begin + i];
  sum = block_sum(sum, red);

  if (threadIdx.x == 0) {
    partial[blockIdx.x] = sum;
    __threadfence();
    is_last = atomicAdd(done, 1u) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (!is_last) return;

  float total = 0.0f;
  for (int b = threadIdx.x; b < gridDim.x; b += THREADS) total += partial[b];
  total = block_sum(total, red);
  if (threadIdx.x == 0) {
    float norm = sqrtf(total);
    result[0] = norm;
    result[1] = fminf(1.0f, max_norm / (norm + 1e-6f));
    *done = 0;
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 20000), steps = arg_int(argc, argv, 2, 2);
  int frozen = arg_int(argc, argv, 3, 0);  // leading parameters that get no gradient after the first step
  int blocks = ceil_div(n, CHUNK);
  float* partial = device_zeros<float>(blocks);
  unsigned* done = device_zeros<unsigned>(1);
  float* results = device_zeros<float>(2 * steps);
  for (int step = 0; step < steps; ++step) {
    std::vector<float> grad = random_floats(n, -0.1f, 0.1f);
    if (step > 0) std::fill(grad.begin(), grad.begin() + std::min(frozen, n), 0.0f);
    float* d_grad = to_device(grad);
    clip_coefficient<<<blocks, THREADS>>>(d_grad, n, 1.0f, partial, done, results + 2 * step);
  }
  print_checksum("results", results, 2 * steps);
}
