// Built with `-default-stream per-thread`. It also asks the runtime about itself, as CUDA 12 programs do.
#include <cstdio>

#define CHECK(condition) if (!(condition)) { printf("line %d fails\n", __LINE__); return 1; }
#define OK(call) CHECK((call) == cudaSuccess)

__global__ void add_one(int* x) { x[threadIdx.x] += 1; }

cudaMemoryType type_of(const void* pointer) {
    cudaPointerAttributes attributes;
    cudaPointerGetAttributes(&attributes, pointer);
    return attributes.type;
}

int main() {
    int *managed, *pinned, *plain, number = -1;
    OK(cudaMallocManaged(&managed, 128)); OK(cudaMallocHost(&pinned, 128)); OK(cudaMalloc(&plain, 128));
    CHECK(type_of(managed + 1) == cudaMemoryTypeManaged && type_of(pinned) == cudaMemoryTypeHost);
    CHECK(type_of(plain) == cudaMemoryTypeDevice && type_of(&number) == cudaMemoryTypeUnregistered);
    OK(cudaMemPrefetchAsync(managed, 128, 0));
    OK(cudaMemPrefetchAsync(managed, 128, cudaCpuDeviceId, 0));
    OK(cudaMemAdvise(managed, 128, cudaMemAdviseSetReadMostly, 0));

    cudaStream_t stream;
    cudaDeviceProp wanted = {};
    unsigned flags;
    char bus[16];
    OK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -2));
    OK(cudaStreamGetFlags(stream, &flags)); OK(cudaStreamGetPriority(stream, &number));
    CHECK(flags == cudaStreamNonBlocking && number == -2);
    OK(cudaChooseDevice(&number, &wanted)); OK(cudaDeviceGetPCIBusId(bus, sizeof bus, number));
    OK(cudaGetDeviceFlags(&flags));

    cudaGraph_t graph;
    cudaGraphExec_t instance;
    OK(cudaMemset(managed, 0, 128));
    OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    add_one<<<1, 32>>>(managed);
    OK(cudaStreamEndCapture(0, &graph));
    CHECK(managed[0] == 0);
    OK(cudaGraphInstantiate(&instance, graph)); OK(cudaGraphLaunch(instance, 0)); OK(cudaStreamSynchronize(0));
    CHECK(managed[0] == 1);
}
