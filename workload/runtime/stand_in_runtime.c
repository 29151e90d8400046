// A stand-in for the CUDA runtime. Device memory is an arena shared with warpsmith, which hears of
// every allocation and launch through a socket. All work is synchronous, so streams and events only
// have to exist. `capture/protocol.rs` is the other end.
#define _GNU_SOURCE
#include <cuda_runtime_api.h>
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { SOCKET_FD = 198, ARENA_FD = 199, REQUEST_WORDS = 8, MAX_REPLY_WORDS = 4096 };
enum { HELLO, ALLOCATE, RELEASE, VARIABLE, PARAMS, LAUNCH, FILL, UNSUPPORTED };

static struct {
  uint64_t arena_base, arena_bytes, major, minor, sms, threads_per_sm, shared_per_sm, l2_bytes,
      memory_bytes, clock_khz;
} device;

static pthread_mutex_t socket_lock = PTHREAD_MUTEX_INITIALIZER;
static __thread cudaError_t last_error;

static cudaError_t fail(cudaError_t error) { return last_error = error; }

static void transfer(void *bytes, size_t count, int sending) {
  for (char *at = bytes; count > 0;) {
    ssize_t done = sending ? write(SOCKET_FD, at, count) : read(SOCKET_FD, at, count);
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) _exit(125); // warpsmith has gone
    at += done;
    count -= done;
  }
}

// Sends one request and returns the number of words in the reply.
static size_t ask(uint64_t op, const uint64_t words[REQUEST_WORDS], const void *payload,
                  size_t payload_bytes, uint64_t *reply) {
  uint64_t header[REQUEST_WORDS + 2] = {op, payload_bytes}, count;
  if (words) memcpy(header + 2, words, REQUEST_WORDS * sizeof *words);
  pthread_mutex_lock(&socket_lock);
  transfer(header, sizeof header, 1);
  transfer((void *)payload, payload_bytes, 1);
  transfer(&count, sizeof count, 0);
  transfer(reply, count * sizeof *reply, 0);
  pthread_mutex_unlock(&socket_lock);
  return count;
}

static cudaError_t unsupported(const char *what) {
  ask(UNSUPPORTED, NULL, what, strlen(what), NULL);
  return fail(cudaErrorNotSupported);
}

// Runs before the program's own constructors, which register its kernels.
__attribute__((constructor(101))) static void map_arena(void) {
  ask(HELLO, NULL, NULL, 0, (uint64_t *)&device);
  void *base = (void *)device.arena_base;
  int flags = MAP_SHARED | MAP_NORESERVE;
  if (mmap(base, device.arena_bytes, PROT_READ | PROT_WRITE, flags, ARENA_FD, 0) != base) {
    perror("warpsmith's stand-in runtime cannot map device memory");
    _exit(125);
  }
  setvbuf(stdout, NULL, _IOLBF, 0); // keeps the output of a program that then crashes
}

static int in_arena(const void *pointer) {
  return (uint64_t)pointer - device.arena_base < device.arena_bytes;
}

// Kernels and variables, by the host address that stands for them.

struct symbol {
  const void *host;
  const char *name;
  char *memory;
  size_t bytes;
  struct symbol *next;
};
static struct symbol *symbols;

static struct symbol *add_symbol(const void *host, const char *name) {
  struct symbol *symbol = malloc(sizeof *symbol);
  *symbol = (struct symbol){host, name, NULL, 0, symbols};
  return symbols = symbol;
}

static struct symbol *add_variable(const void *host, const char *name, size_t bytes) {
  struct symbol *symbol = add_symbol(host, name);
  symbol->bytes = bytes;
  ask(VARIABLE, (uint64_t[REQUEST_WORDS]){bytes}, name, strlen(name), (uint64_t *)&symbol->memory);
  return symbol;
}

static struct symbol *find_symbol(const void *host) {
  struct symbol *symbol = symbols;
  while (symbol && symbol->host != host) symbol = symbol->next;
  return symbol;
}

void **__cudaRegisterFatBinary(void *binary) { return binary; }
void __cudaRegisterFatBinaryEnd(void **binary) {}
void __cudaUnregisterFatBinary(void **binary) {}
char __cudaInitModule(void **binary) { return 1; }

void __cudaRegisterFunction(void **binary, const char *host, char *function, const char *name, ...) {
  add_symbol(host, name);
}

void __cudaRegisterVar(void **binary, char *host, char *address, const char *name, int external,
                       size_t bytes, ...) {
  add_variable(host, name, bytes);
}

void __cudaRegisterManagedVar(void **binary, void **host, char *address, const char *name,
                              int external, size_t bytes, ...) {
  struct symbol *symbol = add_variable(NULL, name, bytes);
  symbol->host = *host = symbol->memory;
}

// Launches. Configurations form a stack, because an argument of one launch may launch another.

static __thread struct configuration {
  dim3 grid, block;
  size_t shared;
  void *site;
} pushed[16];
static __thread unsigned pushed_count;
static __thread void *popped_site;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void *stream) {
  pushed[pushed_count++ % 16] =
      (struct configuration){grid, block, shared, __builtin_return_address(0)};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void *stream) {
  struct configuration *top = &pushed[--pushed_count % 16];
  *grid = top->grid, *block = top->block, *shared = top->shared, popped_site = top->site;
  *(void **)stream = NULL;
  return cudaSuccess;
}

static cudaError_t launch(const void *function, dim3 grid, dim3 block, void **args, size_t shared,
                          void *caller) {
  void *site = popped_site ? popped_site : caller;
  popped_site = NULL;
  struct symbol *kernel = find_symbol(function);
  if (!kernel) return fail(cudaErrorInvalidDeviceFunction);

  uint64_t sizes[MAX_REPLY_WORDS], status;
  size_t name_bytes = strlen(kernel->name), bytes = name_bytes + 1;
  size_t count = ask(PARAMS, NULL, kernel->name, name_bytes, sizes);
  for (size_t i = 0; i < count; i++) bytes += sizes[i];
  char *payload = malloc(bytes), *at = mempcpy(payload, kernel->name, name_bytes + 1);
  for (size_t i = 0; i < count; i++) at = mempcpy(at, args[i], sizes[i]);

  uint64_t words[] = {grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, (uint64_t)site};
  ask(LAUNCH, words, payload, bytes, &status);
  free(payload);
  return status ? fail(status) : cudaSuccess;
}

cudaError_t __cudaGetKernel(const void **kernel, const void *function) {
  *kernel = function;
  return cudaSuccess;
}

#define LAUNCHER(name)                                                                             \
  cudaError_t name(const void *function, dim3 grid, dim3 block, void **args, size_t shared,        \
                   cudaStream_t stream) {                                                          \
    return launch(function, grid, block, args, shared, __builtin_return_address(0));               \
  }
LAUNCHER(__cudaLaunchKernel)
LAUNCHER(cudaLaunchKernel)

// Memory.

cudaError_t cudaMalloc(void **pointer, size_t bytes) {
  *pointer = NULL;
  if (bytes == 0) return cudaSuccess;
  ask(ALLOCATE, (uint64_t[REQUEST_WORDS]){bytes}, NULL, 0, (uint64_t *)pointer);
  return *pointer ? cudaSuccess : fail(cudaErrorMemoryAllocation);
}

cudaError_t cudaFree(void *pointer) {
  uint64_t known = 1;
  if (pointer) ask(RELEASE, (uint64_t[REQUEST_WORDS]){(uint64_t)pointer}, NULL, 0, &known);
  return known ? cudaSuccess : fail(cudaErrorInvalidValue);
}

cudaError_t cudaMallocManaged(void **p, size_t bytes, unsigned flags) { return cudaMalloc(p, bytes); }
cudaError_t cudaMallocAsync(void **p, size_t bytes, cudaStream_t s) { return cudaMalloc(p, bytes); }
cudaError_t cudaMallocHost(void **p, size_t bytes) { return cudaMalloc(p, bytes); }
cudaError_t cudaHostAlloc(void **p, size_t bytes, unsigned flags) { return cudaMalloc(p, bytes); }
cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream) { return cudaFree(pointer); }
cudaError_t cudaFreeHost(void *pointer) { return cudaFree(pointer); }

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(pointer, *pitch * height);
}

cudaError_t cudaHostGetDevicePointer(void **pointer, void *host, unsigned flags) {
  *pointer = host;
  return in_arena(host) ? cudaSuccess : unsupported("mapping of registered host memory");
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
  *available = *total = device.memory_bytes;
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
  if (bytes == 0) return cudaSuccess;
  if (!to || !from) return fail(cudaErrorInvalidValue);
  memmove(to, from, bytes);
  return cudaSuccess;
}

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                         size_t width, size_t height, enum cudaMemcpyKind kind) {
  if (width > to_pitch || width > from_pitch) return fail(cudaErrorInvalidPitchValue);
  for (size_t row = 0; row < height; row++)
    memmove((char *)to + row * to_pitch, (const char *)from + row * from_pitch, width);
  return cudaSuccess;
}

cudaError_t cudaMemset(void *to, int value, size_t bytes) {
  if (bytes == 0) return cudaSuccess;
  if (!in_arena(to)) return fail(cudaErrorInvalidValue);
  memset(to, value, bytes);
  ask(FILL, (uint64_t[REQUEST_WORDS]){(uint64_t)to, bytes, (uint8_t)value}, NULL, 0, NULL);
  return cudaSuccess;
}

cudaError_t cudaMemset2D(void *to, size_t pitch, int value, size_t width, size_t height) {
  if (!in_arena(to)) return fail(cudaErrorInvalidValue);
  for (size_t row = 0; row < height; row++) memset((char *)to + row * pitch, value, width);
  return cudaSuccess;
}

static cudaError_t copy_symbol(const void *host, size_t offset, void *other, size_t bytes, int to) {
  struct symbol *symbol = find_symbol(host);
  if (!symbol || !symbol->memory) return fail(cudaErrorInvalidSymbol);
  if (offset + bytes > symbol->bytes) return fail(cudaErrorInvalidValue);
  char *memory = symbol->memory + offset;
  return cudaMemcpy(to ? memory : other, to ? other : memory, bytes, cudaMemcpyDefault);
}

cudaError_t cudaMemcpyToSymbol(const void *host, const void *from, size_t bytes, size_t offset,
                               enum cudaMemcpyKind kind) {
  return copy_symbol(host, offset, (void *)from, bytes, 1);
}

cudaError_t cudaMemcpyFromSymbol(void *to, const void *host, size_t bytes, size_t offset,
                                 enum cudaMemcpyKind kind) {
  return copy_symbol(host, offset, to, bytes, 0);
}

cudaError_t cudaGetSymbolAddress(void **pointer, const void *host) {
  struct symbol *symbol = find_symbol(host);
  if (!symbol || !symbol->memory) return fail(cudaErrorInvalidSymbol);
  *pointer = symbol->memory;
  return cudaSuccess;
}

// Calls that differ from another only by a trailing stream, and calls with nothing to do here. They
// are bound by their symbol alone, because their prototypes vary between CUDA releases.

#define SAME_AS(name, other) void stand_in_##name(void) __asm__(#name) __attribute__((alias(#other)));
SAME_AS(cudaMemcpyAsync, cudaMemcpy)
SAME_AS(cudaMemcpy2DAsync, cudaMemcpy2D)
SAME_AS(cudaMemsetAsync, cudaMemset)
SAME_AS(cudaMemset2DAsync, cudaMemset2D)
SAME_AS(cudaMemcpyToSymbolAsync, cudaMemcpyToSymbol)
SAME_AS(cudaMemcpyFromSymbolAsync, cudaMemcpyFromSymbol)

static cudaError_t succeed(void) { return cudaSuccess; }
#define SUCCEEDS(name) SAME_AS(name, succeed)
SUCCEEDS(cudaDeviceSynchronize) SUCCEEDS(cudaDeviceReset) SUCCEEDS(cudaSetDeviceFlags)
SUCCEEDS(cudaThreadSynchronize) SUCCEEDS(cudaThreadExit)
SUCCEEDS(cudaDeviceSetCacheConfig) SUCCEEDS(cudaDeviceSetSharedMemConfig) SUCCEEDS(cudaDeviceSetLimit)
SUCCEEDS(cudaFuncSetAttribute) SUCCEEDS(cudaFuncSetCacheConfig) SUCCEEDS(cudaFuncSetSharedMemConfig)
SUCCEEDS(cudaStreamSynchronize) SUCCEEDS(cudaStreamQuery) SUCCEEDS(cudaStreamDestroy)
SUCCEEDS(cudaStreamWaitEvent) SUCCEEDS(cudaStreamAttachMemAsync)
SUCCEEDS(cudaEventSynchronize) SUCCEEDS(cudaEventQuery)
SUCCEEDS(cudaHostRegister) SUCCEEDS(cudaHostUnregister)
SUCCEEDS(cudaMemPrefetchAsync) SUCCEEDS(cudaMemAdvise)
SUCCEEDS(cudaProfilerStart) SUCCEEDS(cudaProfilerStop)

// Streams and events. An event holds host time, so what a program prints as GPU time is not.

cudaError_t cudaStreamCreate(cudaStream_t *stream) {
  static uintptr_t next = 0x100;
  *stream = (cudaStream_t)__atomic_add_fetch(&next, 8, __ATOMIC_RELAXED);
  return cudaSuccess;
}
SAME_AS(cudaStreamCreateWithFlags, cudaStreamCreate)
SAME_AS(cudaStreamCreateWithPriority, cudaStreamCreate)

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
  function(data);
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
  *event = calloc(1, sizeof(struct timespec));
  return cudaSuccess;
}
SAME_AS(cudaEventCreateWithFlags, cudaEventCreate)

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (!event) return fail(cudaErrorInvalidResourceHandle);
  clock_gettime(CLOCK_MONOTONIC, (struct timespec *)event);
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t stop) {
  struct timespec *from = (struct timespec *)start, *to = (struct timespec *)stop;
  if (!from || !to) return fail(cudaErrorInvalidResourceHandle);
  *ms = (to->tv_sec - from->tv_sec) * 1e3 + (to->tv_nsec - from->tv_nsec) * 1e-6;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  free(event);
  return cudaSuccess;
}

// The device.

cudaError_t cudaGetDeviceCount(int *count) { return *count = 1, cudaSuccess; }
cudaError_t cudaGetDevice(int *ordinal) { return *ordinal = 0, cudaSuccess; }
cudaError_t cudaSetDevice(int ordinal) { return ordinal ? fail(cudaErrorInvalidDevice) : cudaSuccess; }
cudaError_t cudaDriverGetVersion(int *version) { return *version = CUDART_VERSION, cudaSuccess; }
SAME_AS(cudaRuntimeGetVersion, cudaDriverGetVersion)

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int ordinal) {
  if (ordinal != 0) return fail(cudaErrorInvalidDevice);
  *properties = (struct cudaDeviceProp){
      .name = "warpsmith stand-in device",
      .major = device.major, .minor = device.minor,
      .multiProcessorCount = device.sms, .maxThreadsPerMultiProcessor = device.threads_per_sm,
      .totalGlobalMem = device.memory_bytes, .totalConstMem = 65536, .l2CacheSize = device.l2_bytes,
      .sharedMemPerBlock = 49152, .sharedMemPerMultiprocessor = device.shared_per_sm,
      .sharedMemPerBlockOptin = device.shared_per_sm - 1024,
      .regsPerBlock = 65536, .regsPerMultiprocessor = 65536, .warpSize = 32,
      .maxThreadsPerBlock = 1024, .maxThreadsDim = {1024, 1024, 64},
      .maxGridSize = {2147483647, 65535, 65535}, .memPitch = 2147483647,
      .canMapHostMemory = 1, .unifiedAddressing = 1, .managedMemory = 1,
      .concurrentManagedAccess = 1, .concurrentKernels = 1, .asyncEngineCount = 1,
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
    default: *value = 0; // a feature that this device lacks
  }
  return cudaSuccess;
}

// Errors.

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
    case cudaErrorNotSupported: return "operation not supported";
    default: return "unknown error";
  }
}
SAME_AS(cudaGetErrorName, cudaGetErrorString)
