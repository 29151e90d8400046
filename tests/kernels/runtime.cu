// Uses the runtime as real programs do, and exits with 0 if every result is right.
#include <cstdio>
#include <cstdlib>

struct Job {
    int** tables;
    int count;
};

__constant__ int offsets[2] = {5, 6};
__device__ int calls;
__managed__ int last_count = -1;

namespace {
template <int Factor>
__global__ void scale(Job job, int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < job.count) out[i] = Factor * job.tables[1][i] + offsets[i % 2];
    if (i == 0) calls++, last_count = job.count;
}
}  // namespace

#define EXPECT(condition) \
    if (!(condition)) return std::printf("line %d\n", __LINE__), 1

int main() {
    EXPECT(!std::getenv("OPENAI_API_KEY"));
    int *pinned, *both, **tables;
    cudaMallocHost(&pinned, 200 * sizeof(int));
    cudaMalloc(&both, 200 * sizeof(int));
    cudaMalloc(&tables, 2 * sizeof(int*));
    for (int i = 0; i < 200; i++) pinned[i] = i;
    int* pointers[2] = {nullptr, both + 10};
    int second_offset = 7;

    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaMemcpyAsync(both, pinned, 200 * sizeof(int), cudaMemcpyHostToDevice, stream);
    cudaMemcpy(tables, pointers, sizeof pointers, cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(offsets, &second_offset, sizeof(int), sizeof(int));
    scale<3><<<2, 32, 0, stream>>>(Job{tables, 50}, both + 100);
    cudaThreadSynchronize();
    cudaMemcpy(pinned, both, 200 * sizeof(int), cudaMemcpyDeviceToHost);
    EXPECT(pinned[100] == 35 && pinned[149] == 184 && pinned[150] == 150 && last_count == 50);

    Job job{tables, 1};
    void* args[] = {&job, &pinned};
    cudaLaunchKernel((void*)scale<2>, 1, 32, args, 0, stream);
    int count;
    cudaMemcpyFromSymbol(&count, calls, sizeof count);
    EXPECT(pinned[0] == 25 && count == 2 && cudaGetLastError() == cudaSuccess);
    std::printf("all is well\n");
}
