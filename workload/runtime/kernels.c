// Kernels and variables, by the host address that stands for them, and launches.

struct symbol {
  const void *host;
  const char *name;
  char *memory;
  size_t bytes;
  struct symbol *next;
  // For a kernel, once it has been asked about.
  struct description {
    uint64_t static_shared_bytes, max_threads, param_bytes[];
  } *description;
  size_t param_count, max_dynamic_shared_bytes;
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
  ask(VARIABLE, WORDS(bytes), name, strlen(name), (uint64_t *)&symbol->memory);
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

static struct symbol *find_kernel(const void *host) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static uint64_t reply[MAX_REPLY_WORDS];
  struct symbol *kernel = find_symbol(host);
  if (!kernel || kernel->memory) return NULL;
  pthread_mutex_lock(&lock);
  if (!kernel->description) {
    size_t count = ask(DESCRIBE, NULL, kernel->name, strlen(kernel->name), reply);
    kernel->description = memcpy(malloc(count * sizeof *reply), reply, count * sizeof *reply);
    kernel->param_count = count - 2;
    size_t fixed = kernel->description->static_shared_bytes;
    kernel->max_dynamic_shared_bytes = fixed < SHARED_WITHOUT_OPT_IN ? SHARED_WITHOUT_OPT_IN - fixed : 0;
  }
  pthread_mutex_unlock(&lock);
  return kernel;
}

// Only ptxas knows a kernel's registers, so they are taken to be too few to limit anything.
cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *function) {
  struct symbol *kernel = find_kernel(function);
  if (!kernel) return fail(cudaErrorInvalidDeviceFunction);
  int version = 10 * device.major + device.minor;
  *attributes = (struct cudaFuncAttributes){
      .sharedSizeBytes = kernel->description->static_shared_bytes,
      .maxThreadsPerBlock = kernel->description->max_threads,
      .maxDynamicSharedSizeBytes = kernel->max_dynamic_shared_bytes,
      .numRegs = 32, .ptxVersion = version, .binaryVersion = version,
  };
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *function, enum cudaFuncAttribute attribute, int value) {
  struct symbol *kernel = find_kernel(function);
  if (!kernel) return fail(cudaErrorInvalidDeviceFunction);
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (value < 0 || kernel->description->static_shared_bytes + value > shared_with_opt_in())
    return fail(cudaErrorInvalidValue);
  kernel->max_dynamic_shared_bytes = value;
  return cudaSuccess;
}
SUCCEEDS(cudaFuncSetCacheConfig) SUCCEEDS(cudaFuncSetSharedMemConfig)

static size_t blocks_per_sm(const struct symbol *kernel, size_t threads, size_t shared) {
  if (threads == 0 || threads > kernel->description->max_threads) return 0;
  shared += kernel->description->static_shared_bytes + reserved_shared_per_block();
  size_t blocks = device.threads_per_sm / ((threads + 31) / 32 * 32);
  if (shared > 0 && device.shared_per_sm / shared < blocks) blocks = device.shared_per_sm / shared;
  return blocks < MAX_BLOCKS_PER_SM ? blocks : MAX_BLOCKS_PER_SM;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *function,
                                                          int threads, size_t shared) {
  struct symbol *kernel = find_kernel(function);
  if (!kernel) return fail(cudaErrorInvalidDeviceFunction);
  *blocks = blocks_per_sm(kernel, threads, shared);
  return cudaSuccess;
}
SAME_AS(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
        cudaOccupancyMaxActiveBlocksPerMultiprocessor)

// Configurations form a stack, because an argument of one launch may launch another.

static __thread struct configuration {
  dim3 grid, block;
  size_t shared;
  cudaStream_t stream;
  void *site;
  int is_cooperative;
} pushed[16];
static __thread unsigned pushed_count;
static __thread void *popped_site;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void *stream) {
  pushed[pushed_count++ % 16] =
      (struct configuration){grid, block, shared, stream, __builtin_return_address(0)};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void *stream) {
  struct configuration *top = &pushed[--pushed_count % 16];
  *grid = top->grid, *block = top->block, *shared = top->shared, popped_site = top->site;
  *(void **)stream = top->stream;
  return cudaSuccess;
}

static cudaError_t send_launch(const struct work *work) {
  uint64_t status;
  ask(LAUNCH, work->words, work->payload, work->payload_bytes, &status);
  if (status == cudaErrorAssert) return kernel_error = status, cudaSuccess;
  return status ? fail(status) : cudaSuccess;
}

// Copies the arguments, so that a graph can launch them later.
static cudaError_t prepare_launch(struct work *work, const void *function, void **args,
                                  struct configuration c) {
  struct symbol *kernel = find_kernel(function);
  if (!kernel) return fail(cudaErrorInvalidDeviceFunction);
  const uint64_t *sizes = kernel->description->param_bytes;
  size_t name_bytes = strlen(kernel->name) + 1, bytes = name_bytes;
  for (size_t i = 0; i < kernel->param_count; i++) bytes += sizes[i];
  char *payload = malloc(bytes), *at = mempcpy(payload, kernel->name, name_bytes);
  for (size_t i = 0; i < kernel->param_count; i++) at = mempcpy(at, args[i], sizes[i]);
  size_t resident = device.sms * blocks_per_sm(kernel, c.block.x * c.block.y * c.block.z, c.shared);
  *work = (struct work){
      send_launch, .payload = payload, .payload_bytes = bytes,
      .words = {c.grid.x, c.grid.y, c.grid.z, c.block.x, c.block.y, c.block.z, c.shared,
                (uint64_t)c.site, kernel->max_dynamic_shared_bytes, c.is_cooperative, resident,
                limits[cudaLimitMallocHeapSize]}};
  return cudaSuccess;
}

static cudaError_t launch(const void *function, void **args, struct configuration c) {
  if (popped_site) c.site = popped_site;
  popped_site = NULL;
  struct work work;
  if (prepare_launch(&work, function, args, c)) return last_error;
  cudaError_t status = submit(c.stream, work);
  if (!capture_of(c.stream)) free(work.payload);
  return status;
}

cudaError_t __cudaGetKernel(const void **kernel, const void *function) {
  *kernel = function;
  return cudaSuccess;
}

#define LAUNCHER(name, is_cooperative)                                                             \
  cudaError_t name(const void *function, dim3 grid, dim3 block, void **args, size_t shared,        \
                   cudaStream_t stream) {                                                          \
    void *site = __builtin_return_address(0);                                                      \
    return launch(function, args,                                                                  \
                  (struct configuration){grid, block, shared, stream, site, is_cooperative});      \
  }
LAUNCHER(__cudaLaunchKernel, 0)
LAUNCHER(cudaLaunchKernel, 0)
LAUNCHER(cudaLaunchCooperativeKernel, 1)

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *given, const void *function, void **args) {
  struct configuration c = {given->gridDim, given->blockDim, given->dynamicSmemBytes, given->stream,
                            __builtin_return_address(0)};
  for (unsigned i = 0; i < given->numAttrs; i++) {
    const cudaLaunchAttributeValue *value = &given->attrs[i].val;
    if (given->attrs[i].id == cudaLaunchAttributeCooperative) c.is_cooperative = value->cooperative != 0;
    if (given->attrs[i].id == cudaLaunchAttributeClusterDimension &&
        value->clusterDim.x * value->clusterDim.y * value->clusterDim.z > 1)
      return unsupported("clusters of blocks");
  }
  return launch(function, args, c);
}
