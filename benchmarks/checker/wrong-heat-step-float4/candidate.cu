#include "../common.h"

__device__ float diffuse(float centre, float left, float right, float up, float down, float alpha) {
  return fmaf(alpha, fmaf(-4.0f, centre, (left + right) + (up + down)), centre);
}

__global__ void heat_step(const float* in, float* out, int nx, int ny, int pitch, float alpha) {
  int quads = (nx + 3) / 4;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= quads * ny) return;
  int y = i / quads, x = 4 * (i - y * quads), at = y * pitch + x;
  if (nx % 4 == 0 && x > 0 && x + 4 < nx && y > 0 && y < ny - 1) {
    float4 c = *reinterpret_cast<const float4*>(in + at);
    float4 u = *reinterpret_cast<const float4*>(in + at - pitch);
    float4 d = *reinterpret_cast<const float4*>(in + at + pitch);
    *reinterpret_cast<float4*>(out + at) =
        make_float4(diffuse(c.x, in[at - 1], c.y, u.x, d.x, alpha), diffuse(c.y, c.x, c.z, u.y, d.y, alpha),
                    diffuse(c.z, c.y, c.w, u.z, d.z, alpha), diffuse(c.w, c.z, in[at + 4], u.w, d.w, alpha));
    return;
  }
  for (int end = min(x + 4, nx); x < end; ++x, ++at) {
    bool border = x == 0 || y == 0 || x == nx - 1 || y == ny - 1;
    out[at] = border ? in[at] : diffuse(in[at], in[at - 1], in[at + 1], in[at - pitch], in[at + pitch], alpha);
  }
}

int main(int argc, char** argv) {
  int nx = arg_int(argc, argv, 1, 192);
  int ny = arg_int(argc, argv, 2, 100);
  int steps = arg_int(argc, argv, 3, 6);
  int padding = arg_int(argc, argv, 4, 0);  // unused cells after each row
  float alpha = arg_float(argc, argv, 5, 0.2f);
  int pitch = nx + padding;
  size_t cells = (size_t)pitch * ny;
  float* now = to_device(random_floats(cells, 0, 1));
  float* next = device_zeros<float>(cells);
  for (int step = 0; step < steps; ++step) {
    heat_step<<<ceil_div(ceil_div(nx, 4) * ny, 256), 256>>>(now, next, nx, ny, pitch, alpha);
    std::swap(now, next);
  }
  print_checksum("temperature", now, cells);
  return 0;
}
