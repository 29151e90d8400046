#include "../common.h"

// One explicit step of heat diffusion with the isotropic nine-point Laplacian and insulated edges.
__device__ float update(float nw, float n, float ne, float w, float c, float e, float sw, float s, float se,
                        float alpha) {
  float sides = (n - c) + (s - c) + (w - c) + (e - c);
  float corners = (nw - c) + (ne - c) + (sw - c) + (se - c);
  return c + alpha * (4.0f * sides + corners);
}

__global__ void diffuse(const float* in, float* out, int w, int h, float alpha) {
  // One thread per cell in a flat grid, so no lanes idle at the right edge.
  __shared__ unsigned reciprocal;
  if (threadIdx.x == 0) reciprocal = 0xffffffffu / (unsigned)w + 1u;
  __syncthreads();
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= w * h) return;
  int y = w == 1 ? i : (int)__umulhi((unsigned)i, reciprocal);
  int x = i - y * w;
  int xm = max(x - 1, 0), xp = min(x + 1, w - 1);
  const float* up = in + max(y - 1, 0) * w;
  const float* mid = in + y * w;
  const float* down = in + min(y + 1, h - 1) * w;
  out[i] = update(up[xm], up[x], up[xp], mid[xm], mid[x], mid[xp], down[xm], down[x], down[xp], alpha);
}

int main(int argc, char** argv) {
  int w = arg_int(argc, argv, 1, 96), h = arg_int(argc, argv, 2, 64);
  int steps = arg_int(argc, argv, 3, 3), point_source = arg_int(argc, argv, 4, 0);
  std::vector<float> field = random_floats((size_t)w * h, 0.0f, 100.0f);
  if (point_source) {
    std::fill(field.begin(), field.end(), 0.0f);
    field[(h / 2) * w + w / 2] = 1000.0f;
  }
  float* a = to_device(field);
  float* b = device_zeros<float>(field.size());
  dim3 block(256), grid(ceil_div(w * h, 256));
  for (int s = 0; s < steps; ++s) {
    diffuse<<<grid, block>>>(a, b, w, h, 0.04f);
    std::swap(a, b);
  }
  print_checksum("field", a, field.size());
  return 0;
}
