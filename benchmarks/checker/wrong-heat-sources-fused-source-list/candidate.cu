#include "../common.h"

__device__ float at(const float* u, int x, int y, int w, int h) {
  return u[min(max(y, 0), h - 1) * w + min(max(x, 0), w - 1)];
}

__device__ float nine_point(const float* u, int x, int y, int w, int h, float rate) {
  float c = u[y * w + x], change = 0;
  for (int dy = -1; dy <= 1; ++dy)
    for (int dx = -1; dx <= 1; ++dx)
      if (dx || dy) change += (dx && dy ? 0.25f : 1.0f) * (at(u, x + dx, y + dy, w, h) - c);
  return c + rate * change;
}

constexpr int MAX_LOCAL = 64;

__global__ void diffuse_and_inject(const float* u, float* next, int w, int h, float rate,
                                   const int* cell, const float* power, int sources) {
  __shared__ int local[MAX_LOCAL], found;
  int t = threadIdx.y * 32 + threadIdx.x;
  if (t == 0) found = 0;
  __syncthreads();
  for (int s = t; s < sources; s += 256)
    if (cell[s] % w / 32 == blockIdx.x && cell[s] / w / 8 == blockIdx.y) {
      int slot = atomicAdd(&found, 1);
      if (slot < MAX_LOCAL) local[slot] = s;
    }
  __syncthreads();
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
  if (x >= w || y >= h) return;
  float value = nine_point(u, x, y, w, h, rate);
  for (int k = 0; k < min(found, MAX_LOCAL); ++k)
    if (cell[local[k]] == y * w + x) value += power[local[k]];
  next[y * w + x] = value;
}

int main(int argc, char** argv) {
  int w = arg_int(argc, argv, 1, 160), h = arg_int(argc, argv, 2, 120), steps = arg_int(argc, argv, 3, 3);
  int sources = arg_int(argc, argv, 4, 40);
  int patch = arg_int(argc, argv, 5, 100000);  // the sources lie in a square of this side
  float noise = arg_float(argc, argv, 6, 1.0f), rate = 0.15f;
  std::vector<int> places(sources);
  for (int& p : places) {
    int x = random_int(0, std::min(patch, w)), y = random_int(0, std::min(patch, h));
    p = y * w + x;
  }
  float *u = to_device(random_floats(w * h, 0, noise)), *next = device_zeros<float>(w * h);
  int* cell = to_device(places);
  float* power = to_device(random_floats(sources, 1, 5));
  dim3 block(32, 8), grid(ceil_div(w, 32), ceil_div(h, 8));
  for (int step = 0; step < steps; ++step) {
    diffuse_and_inject<<<grid, block>>>(u, next, w, h, rate, cell, power, sources);
    std::swap(u, next);
  }
  print_checksum("u", u, w * h);
}
