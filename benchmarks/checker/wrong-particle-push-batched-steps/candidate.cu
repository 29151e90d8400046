#include "../common.h"

enum { FROZEN = 1, TRACER = 2 };
struct Tag { int id, flags; };
struct Particle { float3 pos, vel; Tag tag; };

// One step in a harmonic trap, with gravity.
__device__ void advance(float3& pos, float3& vel, float stiffness, float dt) {
  vel.x -= dt * stiffness * pos.x;
  vel.y -= dt * stiffness * pos.y;
  vel.z -= dt * (stiffness * pos.z + 9.81f);
  pos.x += dt * vel.x, pos.y += dt * vel.y, pos.z += dt * vel.z;
}

__global__ void push(Particle* particles, int n, float stiffness, float dt, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n || (particles[i].tag.flags & FROZEN)) return;
  float3 pos = particles[i].pos, vel = particles[i].vel;
  for (int k = 0; k < count; ++k) advance(pos, vel, stiffness, dt);
  particles[i].pos = pos, particles[i].vel = vel;
}

int main(int argc, char** argv) {
  int n = arg_int(argc, argv, 1, 10000), steps = arg_int(argc, argv, 2, 6);
  int frozen = arg_int(argc, argv, 3, 10), tracers = arg_int(argc, argv, 4, 0);  // percent
  float stiffness = 2.0f, dt = 0.01f;
  std::vector<Particle> host(n);
  for (int i = 0; i < n; ++i) {
    std::vector<float> r = random_floats(6, -1, 1);
    int flags = random_int(0, 100) < frozen ? FROZEN : 0;
    if (random_int(0, 100) < tracers) flags |= TRACER;
    host[i] = {{r[0], r[1], r[2]}, {r[3], r[4], r[5]}, {i, flags}};
  }
  Particle* particles = to_device(host);
  for (int step = 0; step < steps; step += 4)
    push<<<ceil_div(n, 128), 128>>>(particles, n, stiffness, dt, step + 4 < steps ? 4 : steps % 4);
  print_checksum("particles", (const float*)particles, n * sizeof(Particle) / sizeof(float));
}
