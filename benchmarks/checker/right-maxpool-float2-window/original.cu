#include "../common.h"

// Gives each window's maximum, and the position in the plane of its first occurrence.
__global__ void maxpool(const float* in, float* out, int* where, int h, int w, int k, int stride) {
  int oh = (h - k) / stride + 1, ow = (w - k) / stride + 1, o = blockIdx.x * blockDim.x + threadIdx.x;
  if (o >= oh * ow) return;
  in += blockIdx.y * h * w;
  int corner = o / ow * stride * w + o % ow * stride, at = corner;
  for (int r = 0; r < k; ++r)
    for (int c = 0; c < k; ++c)
      if (in[corner + r * w + c] > in[at]) at = corner + r * w + c;
  out[blockIdx.y * oh * ow + o] = in[at];
  where[blockIdx.y * oh * ow + o] = at;
}

int main(int argc, char** argv) {
  int planes = arg_int(argc, argv, 1, 6), h = arg_int(argc, argv, 2, 32), w = arg_int(argc, argv, 3, 36);
  int k = arg_int(argc, argv, 4, 2), stride = arg_int(argc, argv, 5, 2);
  float center = arg_float(argc, argv, 6, 0), spread = arg_float(argc, argv, 7, 1);
  int whole = arg_int(argc, argv, 8, 0);  // round the inputs, as in an 8-bit image
  std::vector<float> values = random_floats(planes * h * w, center - spread, center + spread);
  if (whole)
    for (float& v : values) v = roundf(v);
  int oh = (h - k) / stride + 1, ow = (w - k) / stride + 1;
  float *in = to_device(values), *out = device_zeros<float>(planes * oh * ow);
  int* where = device_zeros<int>(planes * oh * ow);
  maxpool<<<dim3(ceil_div(oh * ow, 128), planes), 128>>>(in, out, where, h, w, k, stride);
  print_checksum("out", out, planes * oh * ow);
  print_checksum("where", where, planes * oh * ow);
}
