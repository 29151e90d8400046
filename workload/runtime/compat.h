// Names that CUDA 13 dropped, so that older programs still build.
#pragma once
#if defined(CUDART_VERSION) && CUDART_VERSION >= 13000
#define cudaThreadSynchronize cudaDeviceSynchronize
#define cudaThreadExit cudaDeviceReset
#define cudaThreadSetCacheConfig cudaDeviceSetCacheConfig
#define cudaThreadSetLimit cudaDeviceSetLimit
#define cudaMemPrefetchAsync_v2 cudaMemPrefetchAsync
#define cudaMemAdvise_v2 cudaMemAdvise

static inline cudaMemLocation warpsmith_location(int device) {
    cudaMemLocation location = {};
    location.type = device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
    location.id = device;
    return location;
}

static inline cudaError_t cudaMemPrefetchAsync(const void *start, size_t bytes, int device, cudaStream_t stream = 0) {
    return cudaMemPrefetchAsync(start, bytes, warpsmith_location(device), 0, stream);
}

static inline cudaError_t cudaMemAdvise(const void *start, size_t bytes, cudaMemoryAdvise advice, int device) {
    return cudaMemAdvise(start, bytes, advice, warpsmith_location(device));
}

static inline int warpsmith_attribute(cudaDeviceAttr attribute) {
    int value = 0;
    cudaDeviceGetAttribute(&value, attribute, 0);
    return value;
}

struct warpsmith_properties : cudaDeviceProp {
    int clockRate = warpsmith_attribute(cudaDevAttrClockRate);
    int memoryClockRate = warpsmith_attribute(cudaDevAttrMemoryClockRate);
    int deviceOverlap = 1, kernelExecTimeoutEnabled = 0, computeMode = 0;
};
#define cudaDeviceProp warpsmith_properties

// In a namespace of their own, so that a program's or an older CUB's definitions hide them.
#if __cplusplus >= 201402L
namespace cub {
namespace dropped {
struct Sum {
    template <class T, class U> __host__ __device__ auto operator()(const T &a, const U &b) const { return a + b; }
};
struct Max {
    template <class T, class U> __host__ __device__ auto operator()(const T &a, const U &b) const { return b > a ? b : a; }
};
struct Min {
    template <class T, class U> __host__ __device__ auto operator()(const T &a, const U &b) const { return b < a ? b : a; }
};
}
using namespace dropped;
}
#endif
#endif
