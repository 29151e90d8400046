// Graphs: rounds of PageRank, with a warp for each page's incoming links.
#define WARP 32
#define DAMPING 0.85f

struct Graph {
    int *first_link, *sources, *out_degrees;
    int pages;
};

__global__ void page_rank(Graph graph, const float* ranks, float* next_ranks) {
    int page = (blockIdx.x * blockDim.x + threadIdx.x) / WARP;
    int lane = threadIdx.x % WARP;
    if (page >= graph.pages) return;

    float incoming = 0.0f;
    for (int link = graph.first_link[page] + lane; link < graph.first_link[page + 1]; link += WARP) {
        int source = graph.sources[link];
        incoming += ranks[source] / graph.out_degrees[source];
    }
    for (int offset = WARP / 2; offset > 0; offset /= 2) {
        incoming += __shfl_down_sync(0xffffffffu, incoming, offset);
    }
    if (lane == 0) next_ranks[page] = 1.0f - DAMPING + DAMPING * incoming;
}

template <typename T>
T* upload(const T* host, int count) {
    T* device;
    cudaMalloc(&device, count * sizeof(T));
    cudaMemcpy(device, host, count * sizeof(T), cudaMemcpyHostToDevice);
    return device;
}

int main() {
    const int pages = 90000, most_links = 12, rounds = 4;
    static int first_link[pages + 1], sources[pages * most_links], out_degrees[pages];
    static float host_ranks[pages];
    unsigned seed = 7;
    int links = 0;
    for (int page = 0; page < pages; page++) {
        for (int k = 0; k <= page * 7 % most_links; k++) {
            seed = seed * 1664525u + 1013904223u;
            sources[links] = (seed >> 8) % pages;
            out_degrees[sources[links++]]++;
        }
        first_link[page + 1] = links;
        host_ranks[page] = 0.5f + page % 101 * 0.01f;
    }

    Graph graph = {upload(first_link, pages + 1), upload(sources, links), upload(out_degrees, pages), pages};
    float* ranks[2] = {upload(host_ranks, pages), upload(host_ranks, pages)};
    for (int round = 0; round < rounds; round++) {
        page_rank<<<(pages * WARP + 255) / 256, 256>>>(graph, ranks[round % 2], ranks[(round + 1) % 2]);
    }
    return cudaMemcpy(host_ranks, ranks[rounds % 2], sizeof(host_ranks), cudaMemcpyDeviceToHost) != cudaSuccess;
}
