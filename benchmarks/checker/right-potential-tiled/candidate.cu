#include "../common.h"

constexpr int BLOCK = 128;

__global__ void potential(const float4* body, float* phi, int n, float softening) {
  __shared__ float4 tile[BLOCK];
  int i = blockIdx.x * BLOCK + threadIdx.x;
  float4 me = body[min(i, n - 1)];
  float sum = 0.0f;
  for (int start = 0; start < n; start += BLOCK) {
    int count = min(BLOCK, n - start);
    if (threadIdx.x < count) tile[threadIdx.x] = body[start + threadIdx.x];
    __syncthreads();
#pragma unroll 4
    for (int k = 0; k < count; ++k) {
      float4 other = tile[k];
      float dx = other.x - me.x, dy = other.y - me.y, dz = other.z - me.z;
      float r2 = dx * dx + dy * dy + dz * dz;
      if (start + k != i) sum += other.w * rsqrtf(r2 + softening * softening);
    }
    __syncthreads();
  }
  if (i < n) phi[i] = -sum;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 300);
  float softening = arg_float(argc, argv, 2, 0.25f);
  float centre = arg_float(argc, argv, 3, 0.0f);
  float lattice = arg_float(argc, argv, 4, 0.0f);

  auto coordinate = [&] {
    float offset = random_float(-1.0f, 1.0f);
    return centre + (lattice > 0.0f ? lattice * roundf(offset / lattice) : offset);
  };
  std::vector<float4> body(n);
  for (float4& b : body) {
    b.x = coordinate();
    b.y = coordinate();
    b.z = coordinate();
    b.w = random_float(0.5f, 1.5f);
  }
  float4* d_body = to_device(body);
  float* phi = device_zeros<float>(n);

  potential<<<ceil_div(n, BLOCK), BLOCK>>>(d_body, phi, n, softening);
  print_checksum("phi", phi, n);
}
