// Simulation: softened Lennard-Jones forces from lists of neighbors, in a periodic box.
#define CUTOFF 2.5f
#define SOFTENING 0.8f

struct Vec3 {
    float x, y, z;
};

__device__ float nearest_image(float distance, float box) {
    return distance - box * rintf(distance / box);
}

__device__ Vec3 separation(Vec3 a, Vec3 b, float box) {
    return {nearest_image(a.x - b.x, box), nearest_image(a.y - b.y, box), nearest_image(a.z - b.z, box)};
}

__global__ void pair_forces(const Vec3* positions, const int* neighbors, const int* neighbor_counts, Vec3* forces,
                            float box, int max_neighbors, int atoms) {
    int atom = blockIdx.x * blockDim.x + threadIdx.x;
    if (atom >= atoms) return;

    forces[atom] = {0.0f, 0.0f, 0.0f};
    int count = min(neighbor_counts[atom], max_neighbors);
    for (int k = 0; k < count; k++) {
        int other = neighbors[(size_t)atom * max_neighbors + k];
        Vec3 d = separation(positions[atom], positions[other], box);
        float distance_squared = d.x * d.x + d.y * d.y + d.z * d.z;
        if (distance_squared >= CUTOFF * CUTOFF) continue;

        float inverse_2 = 1.0f / (distance_squared + SOFTENING);
        float inverse_6 = inverse_2 * inverse_2 * inverse_2;
        float strength = 24.0f * inverse_2 * inverse_6 * (2.0f * inverse_6 - 1.0f);
        forces[atom].x += strength * d.x;
        forces[atom].y += strength * d.y;
        forces[atom].z += strength * d.z;
    }
}
