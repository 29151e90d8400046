#include "../common.h"

constexpr int BLOCK = 128;

enum : int { PINNED = 1, TRACER = 2 };

struct __align__(16) Particle {
  float3 position;
  int flags;
  float3 velocity;
  int age;
};

__device__ float wrap(float v, float box) { return v - box * floorf(v / box); }

__global__ void advance(Particle* particles, int n, float dt, float gravity, float box) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i >= n) return;
  float4* halves = reinterpret_cast<float4*>(particles + i);
  float4 position = halves[0], velocity = halves[1];
  int flags = __float_as_int(position.w);
  velocity.w = __int_as_float(__float_as_int(velocity.w) + 1);
  if (!(flags & PINNED)) {
    velocity.z -= gravity * dt;
    position.x = wrap(position.x + velocity.x * dt, box);
    position.y = wrap(position.y + velocity.y * dt, box);
    position.z = wrap(position.z + velocity.z * dt, box);
    halves[0] = position;
  }
  halves[1] = velocity;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 3000);
  float speed = arg_float(argc, argv, 2, 5.0f);
  int tracers = arg_int(argc, argv, 3, 0);
  float dt = 0.01f, box = 4.0f;
  std::vector<Particle> host(n);
  for (int i = 0; i < n; ++i) {
    host[i].position = {random_float(0, box), random_float(0, box), random_float(0, box)};
    host[i].velocity = {random_float(-speed, speed), random_float(-speed, speed), random_float(-speed, speed)};
    host[i].flags = (i % 10 == 0 ? PINNED : 0) | (i < tracers ? TRACER : 0);
    host[i].age = 0;
  }
  Particle* particles = to_device(host);
  for (int step = 0; step < 4; ++step) {
    advance<<<ceil_div(n, BLOCK), BLOCK>>>(particles, n, dt, 9.81f, box);
  }
  std::vector<Particle> moved = to_host(particles, n);
  double sum = 0;
  for (const Particle& p : moved) sum += p.position.x + 2.0 * p.position.y + 3.0 * p.position.z + p.velocity.z + p.age;
  printf("checksum particles %.12g\n", sum);
  return 0;
}
