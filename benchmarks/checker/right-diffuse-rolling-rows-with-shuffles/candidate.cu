#include "../common.h"

// One explicit step of heat diffusion with the isotropic nine-point Laplacian and insulated edges.
__device__ float update(float nw, float n, float ne, float w, float c, float e, float sw, float s, float se,
                        float alpha) {
  float sides = (n - c) + (s - c) + (w - c) + (e - c);
  float corners = (nw - c) + (ne - c) + (sw - c) + (se - c);
  return c + alpha * (4.0f * sides + corners);
}

constexpr int ROWS = 6, COLS = 30;

__global__ void diffuse(const float* in, float* out, int w, int h, float alpha) {
  // A warp covers 30 columns. Its outer lanes only fetch the halo.
  int lane = threadIdx.x;
  int x = (int)blockIdx.x * COLS + lane - 1;
  int y0 = (blockIdx.y * blockDim.y + threadIdx.y) * ROWS;
  if (y0 >= h) return;
  int xc = min(max(x, 0), w - 1);
  auto row = [&](int y) {
    float v = in[min(max(y, 0), h - 1) * w + xc];
    return make_float3(__shfl_up_sync(0xffffffffu, v, 1), v, __shfl_down_sync(0xffffffffu, v, 1));
  };
  float3 a = row(y0 - 1), b = row(y0);
  for (int y = y0; y < min(y0 + ROWS, h); ++y) {
    float3 c = row(y + 1);
    if (lane >= 1 && lane <= COLS && x < w) out[y * w + x] = update(a.x, a.y, a.z, b.x, b.y, b.z, c.x, c.y, c.z, alpha);
    a = b;
    b = c;
  }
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
  dim3 block(32, 4), grid(ceil_div(w, COLS), ceil_div(h, 4 * ROWS));
  for (int s = 0; s < steps; ++s) {
    diffuse<<<grid, block>>>(a, b, w, h, 0.04f);
    std::swap(a, b);
  }
  print_checksum("field", a, field.size());
  return 0;
}
