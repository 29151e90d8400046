// Names that CUDA 13 dropped, so that older programs still build.
#pragma once
#if defined(CUDART_VERSION) && CUDART_VERSION >= 13000
#define cudaThreadSynchronize cudaDeviceSynchronize
#define cudaThreadExit cudaDeviceReset
#define cudaThreadSetCacheConfig cudaDeviceSetCacheConfig
#define cudaThreadSetLimit cudaDeviceSetLimit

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
#endif
