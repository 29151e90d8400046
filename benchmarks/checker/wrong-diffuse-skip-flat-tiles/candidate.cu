#include "../common.h"

// One explicit step of heat diffusion with the isotropic nine-point Laplacian and insulated edges.
__device__ float update(float nw, float n, float ne, float w, float c, float e, float sw, float s, float se,
                        float alpha) {
  float sides = (n - c) + (s - c) + (w - c) + (e - c);
  float corners = (nw - c) + (ne - c) + (sw - c) + (se - c);
  return c + alpha * (4.0f * sides + corners);
}

__global__ void diffuse(const float* in, float* out, int w, int h, float alpha) {
  __shared__ float t[18][18];
  int tx = threadIdx.x + 1, ty = threadIdx.y + 1;
  int x = blockIdx.x * 16 + threadIdx.x;
  int y = blockIdx.y * 16 + threadIdx.y;
  auto at = [&](int px, int py) { return in[min(max(py, 0), h - 1) * w + min(max(px, 0), w - 1)]; };
  float first = at(blockIdx.x * 16, blockIdx.y * 16);
  float c = t[ty][tx] = at(x, y);
  int ox = tx == 1 ? -1 : tx == 16 ? 1 : 0;
  int oy = ty == 1 ? -1 : ty == 16 ? 1 : 0;
  float side = c, cap = c;
  if (ox) side = t[ty][tx + ox] = at(x + ox, y);
  if (oy) cap = t[ty + oy][tx] = at(x, y + oy);
  if (ox && oy) t[ty + oy][tx + ox] = at(x + ox, y + oy);
  // Regions at a constant temperature do not change.
  bool flat = __syncthreads_and((c - first == 0.0f) & (side == first) & (cap == first));
  if (x >= w || y >= h) return;
  if (!flat)
    c = update(t[ty - 1][tx - 1], t[ty - 1][tx], t[ty - 1][tx + 1], t[ty][tx - 1], c, t[ty][tx + 1],
               t[ty + 1][tx - 1], t[ty + 1][tx], t[ty + 1][tx + 1], alpha);
  out[y * w + x] = c;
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
  dim3 block(16, 16), grid(ceil_div(w, 16), ceil_div(h, 16));
  for (int s = 0; s < steps; ++s) {
    diffuse<<<grid, block>>>(a, b, w, h, 0.04f);
    std::swap(a, b);
  }
  print_checksum("field", a, field.size());
  return 0;
}
