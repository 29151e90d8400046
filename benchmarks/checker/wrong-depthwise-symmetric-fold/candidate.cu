#include "../common.h"

__global__ void depthwise(const float* in, const float* weights, float* out, int h, int w, int k, int dilation) {
  int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  in += blockIdx.z * h * w, out += blockIdx.z * h * w, weights += blockIdx.z * k * k;
  int x0 = x - k / 2 * dilation, y0 = y - k / 2 * dilation;
  auto pixel = [&](int r, int c) {
    int iy = y0 + r * dilation, ix = x0 + c * dilation;
    return iy >= 0 && iy < h && ix >= 0 && ix < w ? in[iy * w + ix] : 0.0f;
  };
  bool same = true;
  for (int t = threadIdx.y * 16 + threadIdx.x; t < k * k; t += 256)
    same = same && weights[t] == weights[t / k * k + k - 1 - t % k];
  bool symmetric = __syncthreads_and(same) && k >= 5 && k % 2;
  if (x >= w || y >= h) return;
  float sum = 0;
  if (symmetric) {  // mirrored taps share one multiplication
    sum = weights[k * k / 2] * pixel(k / 2, k / 2);
    for (int t = 0; t < k * k / 2; ++t) sum += weights[t] * (pixel(t / k, t % k) + pixel(k - 1 - t / k, k - 1 - t % k));
  } else {
    for (int r = 0; r < k; ++r)
      for (int c = 0; c < k; ++c) sum += weights[r * k + c] * pixel(r, c);
  }
  out[y * w + x] = sum;
}

int main(int argc, char** argv) {
  int channels = arg_int(argc, argv, 1, 4), h = arg_int(argc, argv, 2, 40), w = arg_int(argc, argv, 3, 48);
  int k = arg_int(argc, argv, 4, 5), dilation = arg_int(argc, argv, 5, 1);
  int filter = arg_int(argc, argv, 6, 0);  // 0: learned, 1: Gaussian, 2: its vertical derivative
  std::vector<float> taps = random_floats(channels * k * k, -1, 1);
  for (int i = 0; filter && i < channels * k * k; ++i) {
    int dy = i / k % k - k / 2, dx = i % k - k / 2;
    taps[i] = expf(-0.5f * (dx * dx + dy * dy)) * (filter == 2 ? dy : 1);
  }
  float *in = to_device(random_floats(channels * h * w, -1, 1)), *weights = to_device(taps);
  float* out = device_zeros<float>(channels * h * w);
  depthwise<<<dim3(ceil_div(w, 16), ceil_div(h, 16), channels), dim3(16, 16)>>>(in, weights, out, h, w, k, dilation);
  print_checksum("out", out, channels * h * w);
}
