#include "../common.h"

constexpr int BLOCK = 128;

__device__ float dot3(float4 a, float4 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

__global__ void potential(const float4* body, float* phi, int n, float softening) {
  __shared__ float4 tile[BLOCK];
  __shared__ float tile_norm[BLOCK];
  int i = blockIdx.x * BLOCK + threadIdx.x;
  float4 me = body[min(i, n - 1)];
  float my_norm = dot3(me, me);
  float sum = 0.0f;
  for (int start = 0; start < n; start += BLOCK) {
    int count = min(BLOCK, n - start);
    if (threadIdx.x < count) {
      float4 loaded = body[start + threadIdx.x];
      tile[threadIdx.x] = loaded;
      tile_norm[threadIdx.x] = dot3(loaded, loaded);
    }
    __syncthreads();
    for (int k = 0; k < count; ++k) {
      float r2 = fmaxf(my_norm + tile_norm[k] - 2.0f * dot3(me, tile[k]), 0.0f);
      if (start + k != i) sum += tile[k].w * rsqrtf(r2 + softening * softening);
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
