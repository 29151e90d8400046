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

// Moves a running mean of squared gradients. One thread for each row, or for each column.
__global__ void update_moment(const float* grad, float* moment, int count, int length, int outer, int inner, float decay) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  float sum = 0.f;
  for (int j = 0; j < length; ++j) sum += grad[i * outer + j * inner] * grad[i * outer + j * inner];
  moment[i] = decay * moment[i] + (1.f - decay) * (sum / length + 1e-30f);
}

__global__ void mean_of(const float* values, float* mean, int n) {
  __shared__ float scratch[32];
  float sum = 0.f;
  for (int i = threadIdx.x; i < n; i += blockDim.x) sum += values[i];
  sum = block_sum(sum, scratch);
  if (threadIdx.x == 0) *mean = sum / n;
}

__global__ void apply_clipped(float* weights, const float* update, const float* squares, int n, float lr) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) weights[i] -= lr * update[i] / fmaxf(1.f, sqrtf(*squares / n));
}

// The gradient over the root of its factored second moment, and the sum of the squares of that.
__global__ void adafactor_direction(const float* grad, const float* row_moment, const float* col_moment,
                                    const float* row_mean, float* update, float* squares, int rows, int cols) {
  __shared__ float scratch[32];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float u = 0.f;
  if (i < rows * cols) {
    u = grad[i] * rsqrtf(row_moment[i / cols] / *row_mean) * rsqrtf(col_moment[i % cols]);
    update[i] = u;
  }
  float sum = block_sum(u * u, scratch);
  if (threadIdx.x == 0) atomicAdd(squares, sum);
}

// Arguments: rows, cols, data (0: dense, 1: every seventh row and fifth column is a dead unit), steps.
int main(int argc, char** argv) {
  int rows = arg_int(argc, argv, 1, 96), cols = arg_int(argc, argv, 2, 200);
  int data = arg_int(argc, argv, 3, 0), steps = arg_int(argc, argv, 4, 2), n = rows * cols;
  float *weights = to_device(random_floats(n, -1, 1)), *update = device_zeros<float>(n);
  float *row_moment = device_zeros<float>(rows), *col_moment = device_zeros<float>(cols), *row_mean = device_zeros<float>(1);
  for (int step = 1; step <= steps; ++step) {
    std::vector<float> host = random_floats(n, -0.5f, 0.5f);
    for (int i = 0; data == 1 && i < n; ++i)
      if (i / cols % 7 == 3 || i % cols % 5 == 2) host[i] = 0.f;
    float *grad = to_device(host), *squares = device_zeros<float>(1);
    float decay = 1.f - powf(step, -0.8f);
    update_moment<<<ceil_div(rows, 128), 128>>>(grad, row_moment, rows, cols, cols, 1, decay);
    update_moment<<<ceil_div(cols, 128), 128>>>(grad, col_moment, cols, rows, 1, cols, decay);
    mean_of<<<1, 256>>>(row_moment, row_mean, rows);
    adafactor_direction<<<ceil_div(n, 256), 256>>>(grad, row_moment, col_moment, row_mean, update, squares, rows, cols);
    apply_clipped<<<ceil_div(n, 256), 256>>>(weights, update, squares, n, 0.01f);
  }
  print_checksum("update", update, n);
  print_checksum("weights", weights, n);
}
