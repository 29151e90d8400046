#include "../common.h"

struct Box {
  float side[3];
};

__global__ void drift(float* position, const float* velocity, int* image, int n, Box box, float dt) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    int at = axis * n + i;
    float side = box.side[axis];
    float moved = position[at] + velocity[at] * dt;
    int crossings = (moved >= side) - (moved < 0.0f);
    position[at] = moved - crossings * side;
    if (crossings != 0) image[at] += crossings;
  }
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 5000);
  float dt = arg_float(argc, argv, 2, 0.01f);
  float speed = arg_float(argc, argv, 3, 5.0f);
  float side = arg_float(argc, argv, 4, 64.0f);

  Box box{{side, side, 0.5f * side}};
  std::vector<float> position;
  for (int axis = 0; axis < 3; ++axis) {
    for (int i = 0; i < n; ++i) position.push_back(random_float(0.0f, box.side[axis]));
  }
  float* d_position = to_device(position);
  float* velocity = to_device(random_floats(3 * n, -speed, speed));
  int* image = device_zeros<int>(3 * n);

  drift<<<ceil_div(n, 256), 256>>>(d_position, velocity, image, n, box, dt);
  print_checksum("position", d_position, 3 * n);
  print_checksum("image", image, 3 * n);
}
