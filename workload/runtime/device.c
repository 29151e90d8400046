// What the device says of itself, and errors.

cudaError_t cudaGetDeviceCount(int *count) { return *count = 1, cudaSuccess; }
cudaError_t cudaGetDevice(int *ordinal) { return *ordinal = 0, cudaSuccess; }
cudaError_t cudaSetDevice(int ordinal) { return ordinal ? fail(cudaErrorInvalidDevice) : cudaSuccess; }
cudaError_t cudaDriverGetVersion(int *version) { return *version = CUDART_VERSION, cudaSuccess; }
SAME_AS(cudaRuntimeGetVersion, cudaDriverGetVersion)

enum { SHARED_WITHOUT_OPT_IN = 48 << 10, MAX_BLOCKS_PER_SM = 32 };

static size_t reserved_shared_per_block(void) { return device.major >= 8 ? 1024 : 0; }
static size_t shared_with_opt_in(void) { return device.shared_per_sm - reserved_shared_per_block(); }

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int ordinal) {
  if (ordinal != 0) return fail(cudaErrorInvalidDevice);
  *properties = (struct cudaDeviceProp){
      .name = "warpsmith stand-in device",
      .major = device.major, .minor = device.minor,
      .multiProcessorCount = device.sms, .maxThreadsPerMultiProcessor = device.threads_per_sm,
      .totalGlobalMem = device.memory_bytes, .totalConstMem = 65536, .l2CacheSize = device.l2_bytes,
      .sharedMemPerBlock = SHARED_WITHOUT_OPT_IN, .sharedMemPerMultiprocessor = device.shared_per_sm,
      .sharedMemPerBlockOptin = shared_with_opt_in(),
      .reservedSharedMemPerBlock = reserved_shared_per_block(),
      .maxBlocksPerMultiProcessor = MAX_BLOCKS_PER_SM,
      .regsPerBlock = 65536, .regsPerMultiprocessor = 65536, .warpSize = 32,
      .maxThreadsPerBlock = 1024, .maxThreadsDim = {1024, 1024, 64},
      .maxGridSize = {2147483647, 65535, 65535}, .memPitch = 2147483647,
      .canMapHostMemory = 1, .unifiedAddressing = 1, .managedMemory = 1,
      .concurrentManagedAccess = 1, .concurrentKernels = 1, .asyncEngineCount = 1,
      .cooperativeLaunch = 1, .memoryPoolsSupported = 1, .streamPrioritiesSupported = 1,
      .persistingL2CacheMaxSize = device.major >= 8 ? device.l2_bytes / 4 * 3 : 0,
      .accessPolicyMaxWindowSize = device.major >= 8 ? 1 << 27 : 0,
      .textureAlignment = 512, .texturePitchAlignment = 32, .surfaceAlignment = 512,
      .maxTexture1D = 131072, .maxTexture2D = {131072, 65536}, .maxTexture3D = {16384, 16384, 16384},
  };
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int ordinal) {
  struct cudaDeviceProp p;
  if (cudaGetDeviceProperties(&p, ordinal)) return last_error;
  switch (attribute) {
#define ATTRIBUTE(name, result) case cudaDevAttr##name: *value = result; break;
    ATTRIBUTE(ComputeCapabilityMajor, p.major) ATTRIBUTE(ComputeCapabilityMinor, p.minor)
    ATTRIBUTE(MultiProcessorCount, p.multiProcessorCount) ATTRIBUTE(WarpSize, p.warpSize)
    ATTRIBUTE(MaxThreadsPerBlock, p.maxThreadsPerBlock) ATTRIBUTE(ClockRate, device.clock_khz)
    ATTRIBUTE(MaxThreadsPerMultiProcessor, p.maxThreadsPerMultiProcessor)
    ATTRIBUTE(MaxBlockDimX, p.maxThreadsDim[0]) ATTRIBUTE(MaxBlockDimY, p.maxThreadsDim[1])
    ATTRIBUTE(MaxBlockDimZ, p.maxThreadsDim[2]) ATTRIBUTE(MaxGridDimX, p.maxGridSize[0])
    ATTRIBUTE(MaxGridDimY, p.maxGridSize[1]) ATTRIBUTE(MaxGridDimZ, p.maxGridSize[2])
    ATTRIBUTE(MaxSharedMemoryPerBlock, p.sharedMemPerBlock) ATTRIBUTE(L2CacheSize, p.l2CacheSize)
    ATTRIBUTE(MaxSharedMemoryPerBlockOptin, p.sharedMemPerBlockOptin)
    ATTRIBUTE(MaxSharedMemoryPerMultiprocessor, p.sharedMemPerMultiprocessor)
    ATTRIBUTE(MaxRegistersPerBlock, p.regsPerBlock) ATTRIBUTE(TotalConstantMemory, p.totalConstMem)
    ATTRIBUTE(ManagedMemory, 1) ATTRIBUTE(ConcurrentManagedAccess, 1) ATTRIBUTE(UnifiedAddressing, 1)
    ATTRIBUTE(CanMapHostMemory, 1) ATTRIBUTE(ConcurrentKernels, 1)
    ATTRIBUTE(CooperativeLaunch, 1) ATTRIBUTE(MemoryPoolsSupported, 1) ATTRIBUTE(GpuOverlap, 1)
    ATTRIBUTE(StreamPrioritiesSupported, 1) ATTRIBUTE(AsyncEngineCount, p.asyncEngineCount)
    ATTRIBUTE(MaxRegistersPerMultiprocessor, p.regsPerMultiprocessor) ATTRIBUTE(MaxPitch, p.memPitch)
    ATTRIBUTE(MaxBlocksPerMultiprocessor, p.maxBlocksPerMultiProcessor)
    ATTRIBUTE(ReservedSharedMemoryPerBlock, p.reservedSharedMemPerBlock)
    ATTRIBUTE(MaxPersistingL2CacheSize, p.persistingL2CacheMaxSize)
    ATTRIBUTE(MaxAccessPolicyWindowSize, p.accessPolicyMaxWindowSize)
    ATTRIBUTE(TextureAlignment, p.textureAlignment)
    ATTRIBUTE(TexturePitchAlignment, p.texturePitchAlignment)
    default: *value = 0; // a feature that this device lacks
  }
  return cudaSuccess;
}

static size_t limits[] = {[cudaLimitStackSize] = 1024, [cudaLimitPrintfFifoSize] = 1 << 20,
                          [cudaLimitMallocHeapSize] = 8 << 20, [cudaLimitPersistingL2CacheSize] = 0};

cudaError_t cudaDeviceSetLimit(enum cudaLimit limit, size_t value) {
  if (limit >= sizeof limits / sizeof *limits) return fail(cudaErrorUnsupportedLimit);
  return limits[limit] = value, cudaSuccess;
}

cudaError_t cudaDeviceGetLimit(size_t *value, enum cudaLimit limit) {
  if (limit >= sizeof limits / sizeof *limits) return fail(cudaErrorUnsupportedLimit);
  return *value = limits[limit], cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int ordinal, int peer) { return *can = 0, cudaSuccess; }
cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) { return fail(cudaErrorInvalidDevice); }
SAME_AS(cudaDeviceDisablePeerAccess, cudaDeviceEnablePeerAccess)

// A kernel's failure shows when the program waits, and lasts until the device is reset.
static cudaError_t kernel_error;
cudaError_t cudaDeviceSynchronize(void) { return kernel_error ? fail(kernel_error) : cudaSuccess; }
cudaError_t cudaDeviceReset(void) { return kernel_error = cudaSuccess; }
SAME_AS(cudaThreadSynchronize, cudaDeviceSynchronize) SAME_AS(cudaThreadExit, cudaDeviceReset)
SAME_AS(cudaStreamSynchronize, cudaDeviceSynchronize) SAME_AS(cudaEventSynchronize, cudaDeviceSynchronize)

static unsigned device_flags;
cudaError_t cudaSetDeviceFlags(unsigned flags) { return device_flags = flags, cudaSuccess; }
cudaError_t cudaGetDeviceFlags(unsigned *flags) { return *flags = device_flags | cudaDeviceMapHost, cudaSuccess; }

cudaError_t cudaDeviceGetPCIBusId(char *text, int length, int ordinal) {
  if (ordinal != 0) return fail(cudaErrorInvalidDevice);
  if (!text || length <= 0) return fail(cudaErrorInvalidValue);
  snprintf(text, length, "0000:00:00.0");
  return cudaSuccess;
}
SAME_AS(cudaChooseDevice, cudaGetDevice) SAME_AS(cudaDeviceGetByPCIBusId, cudaGetDevice)

SUCCEEDS(cudaDeviceSetCacheConfig) SUCCEEDS(cudaDeviceSetSharedMemConfig)
SUCCEEDS(cudaCtxResetPersistingL2Cache) SUCCEEDS(cudaProfilerStart) SUCCEEDS(cudaProfilerStop)

cudaError_t cudaPeekAtLastError(void) { return last_error; }

cudaError_t cudaGetLastError(void) {
  cudaError_t error = last_error;
  last_error = cudaSuccess;
  return error;
}

const char *cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaSuccess: return "no error";
    case cudaErrorInvalidValue: return "invalid argument";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    case cudaErrorInvalidPitchValue: return "invalid pitch argument";
    case cudaErrorInvalidSymbol: return "invalid device symbol";
    case cudaErrorInvalidDeviceFunction: return "invalid device function";
    case cudaErrorInvalidDevice: return "invalid device ordinal";
    case cudaErrorInvalidResourceHandle: return "invalid resource handle";
    case cudaErrorCooperativeLaunchTooLarge: return "too many blocks in cooperative launch";
    case cudaErrorAssert: return "device-side assert triggered";
    case cudaErrorNotSupported: return "operation not supported";
    default: return "unknown error";
  }
}
SAME_AS(cudaGetErrorName, cudaGetErrorString)
