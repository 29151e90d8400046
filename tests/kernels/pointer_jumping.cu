// Each node of a list finds the last one. With JUMP, it stores how far it got, which shortens the others' way.
#include <vector>

__global__ void find_last(volatile int* next, int* last) {
    int node = blockIdx.x * blockDim.x + threadIdx.x, at = next[node];
    for (int further = next[at]; further != at; further = next[at]) {
        at = further;
        if (JUMP) next[node] = at;
    }
    last[node] = at;
}

int main() {
    const int n = 1 << 15, stride = 4099;
    std::vector<int> links(n);
    for (int i = 0; i < n; i++) links[i] = i % 4096 == 0 ? i : (i + stride) % n;
    int *next, *last;
    cudaMalloc(&next, n * sizeof(int));
    cudaMalloc(&last, n * sizeof(int));
    cudaMemcpy(next, links.data(), n * sizeof(int), cudaMemcpyHostToDevice);
    find_last<<<n / 32, 32>>>(next, last);
}
