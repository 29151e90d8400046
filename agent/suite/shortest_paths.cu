// Graphs: shortest paths between all pairs, doubling the number of hops in each launch.
#define TILE 16
#define UNREACHED 1000000000

__device__ int distance_at(const int* distances, int from, int to, int n) {
    return from < n && to < n ? distances[from * n + to] : UNREACHED;
}

__global__ void double_hops(const int* distances, int* next, int n) {
    __shared__ int first_leg[TILE][TILE];
    __shared__ int second_leg[TILE][TILE];
    int from = blockIdx.x * TILE + threadIdx.x;
    int to = blockIdx.y * TILE + threadIdx.y;

    int best = distance_at(distances, from, to, n);
    for (int base = 0; base < n; base += TILE) {
        first_leg[threadIdx.x][threadIdx.y] = distance_at(distances, from, base + threadIdx.y, n);
        second_leg[threadIdx.x][threadIdx.y] = distance_at(distances, base + threadIdx.x, to, n);
        __syncthreads();
        for (int via = 0; via < TILE; via++) {
            best = min(best, first_leg[threadIdx.x][via] + second_leg[via][threadIdx.y]);
        }
        __syncthreads();
    }
    if (from < n && to < n) next[from * n + to] = best;
}

int main() {
    const int n = 300, rounds = 4;
    static int host_table[n * n];
    unsigned seed = 11;
    for (int i = 0; i < n * n; i++) {
        seed = seed * 1664525u + 1013904223u;
        bool has_road = seed >> 27 == 0;
        host_table[i] = i / n == i % n ? 0 : has_road ? 50 + (seed >> 12) % 100 : UNREACHED;
    }

    int* distances[2];
    cudaMalloc(&distances[0], sizeof(host_table));
    cudaMalloc(&distances[1], sizeof(host_table));
    cudaMemcpy(distances[0], host_table, sizeof(host_table), cudaMemcpyHostToDevice);

    dim3 block(TILE, TILE), grid((n + TILE - 1) / TILE, (n + TILE - 1) / TILE);
    for (int round = 0; round < rounds; round++) {
        double_hops<<<grid, block>>>(distances[round % 2], distances[(round + 1) % 2], n);
    }
    return cudaMemcpy(host_table, distances[rounds % 2], sizeof(host_table), cudaMemcpyDeviceToHost) != cudaSuccess;
}
