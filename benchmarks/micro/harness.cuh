// Times launches as warpsmith's worker does. Each program here takes one of:
//   (nothing)      time every case, and print its name and microseconds: cold, warm, in a train
//   CASE           launch that case once, for `warpsmith analyze --run CASE`
//   --once PREFIX  launch each case that starts so once, and print its name, for a profiler
//   --list PREFIX  the same with no write to the buffers, for a runtime whose memory starts as zeros
#pragma once
#include <algorithm>
#include <array>
#include <cstdio>
#include <string>
#include <vector>

constexpr int SMS = 132;
constexpr size_t MIB = 1 << 20;

inline std::vector<std::string> arguments;

// Keeps the GPU busy while the host queues what is timed, and leaves L2 as it is.
__global__ void pause_for(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}

// Flushes L2 and leaves it clean. After a memset, the timed kernel would pay for writing L2 back.
__global__ void read_zeros(uint4* zeros) {
    uint4& own = zeros[blockIdx.x * blockDim.x + threadIdx.x];
    if (own.x | own.y | own.z | own.w) own.x = 0;
}

template <typename Prepare, typename Work>
float median_us(Prepare prepare, Work work) {
    static cudaEvent_t start, stop;
    if (!start) cudaEventCreate(&start), cudaEventCreate(&stop);
    std::vector<float> times;
    for (float total_ms = 0; times.size() < 3 || (times.size() < 15 && total_ms < 4);) {
        prepare();
        cudaEventRecord(start);
        work();
        cudaEventRecord(stop);
        cudaEventSynchronize(stop);
        float ms = 0;
        cudaEventElapsedTime(&ms, start, stop);
        times.push_back(1000 * ms);
        total_ms += ms;
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

template <typename Work>
void print_times(const std::string& name, Work work) {
    static uint4* flush;
    static int l2_bytes;
    if (!flush) {
        cudaDeviceGetAttribute(&l2_bytes, cudaDevAttrL2CacheSize, 0);
        cudaMalloc(&flush, 2 * (size_t)l2_bytes);
        cudaMemset(flush, 0, 2 * (size_t)l2_bytes);
    }
    work();
    float cold = median_us([] {
        read_zeros<<<2 * l2_bytes / (256 * sizeof(uint4)), 256>>>(flush);
        pause_for<<<1, 1>>>(60000);
    }, work);
    float warm = median_us([] { pause_for<<<1, 1>>>(60000); }, work);
    int length = warm < 200 ? 16 : 1;
    float train = median_us([] { pause_for<<<1, 1>>>(300000); }, [&] {
        for (int i = 0; i < length; i++) work();
    });
    cudaError_t error = cudaGetLastError();
    if (error == cudaSuccess) std::printf("%s\t%.2f\t%.2f\t%.2f\n", name.c_str(), cold, warm, train / length);
    else std::fprintf(stderr, "%s: %s\n", name.c_str(), cudaGetErrorString(error));
    std::fflush(stdout);
}

// `launch` gets three zeroed buffers with these numbers of floats.
template <typename Launch>
void bench(std::string name, std::vector<long long> numbers, std::array<size_t, 3> floats, Launch launch) {
    for (long long number : numbers) name += "-" + std::to_string(number);
    bool is_listed = arguments.size() == 2 && name.rfind(arguments[1], 0) == 0;
    if (!arguments.empty() && !is_listed && arguments[0] != name) return;
    float* buffers[3] = {};
    for (int i = 0; i < 3 && floats[i] > 0; i++) {
        cudaMalloc(&buffers[i], floats[i] * sizeof(float));
        if (!is_listed || arguments[0] != "--list") cudaMemset(buffers[i], 0, floats[i] * sizeof(float));
    }
    auto work = [&] { launch(buffers[0], buffers[1], buffers[2]); };
    if (arguments.empty()) print_times(name, work);
    else work();
    if (is_listed) std::printf("%s\n", name.c_str());
    cudaDeviceSynchronize();
    for (float* buffer : buffers) cudaFree(buffer);
}

#define LAUNCH [=](float* a, float* b, float* c)

__device__ inline float total(float v) { return v; }
__device__ inline float total(float2 v) { return v.x + v.y; }
__device__ inline float total(float4 v) { return (v.x + v.y) + (v.z + v.w); }

// Keeps a result alive at no cost in traffic: no case reaches this value.
__device__ inline void keep(float* out, float value) {
    if (value == -12345.0f) *out = value;
}

__device__ inline unsigned thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

void cases();

int main(int count, char** words) {
    arguments.assign(words + 1, words + count);
    cases();
}
