// Allocations, copies and fills.

// The host writes pinned and managed memory unseen, so only other memory can count as unwritten.
static cudaError_t allocate(void **pointer, size_t bytes, int is_device_only) {
  *pointer = NULL;
  if (bytes == 0) return cudaSuccess;
  ask(ALLOCATE, WORDS(bytes, is_device_only), NULL, 0, (uint64_t *)pointer);
  return *pointer ? cudaSuccess : fail(cudaErrorMemoryAllocation);
}

// A graph's allocations are made as it is built and last for good, since it may be launched again.
static struct graph_allocation {
  void *start;
  struct graph_allocation *next;
} *graph_allocations;

static cudaError_t allocate_for_graph(void **pointer, size_t bytes) {
  if (allocate(pointer, bytes, 1)) return last_error;
  struct graph_allocation *entry = malloc(sizeof *entry);
  *entry = (struct graph_allocation){*pointer, graph_allocations};
  graph_allocations = entry;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void **pointer, size_t bytes) { return allocate(pointer, bytes, 1); }

// Managed, pinned and registered memory, for `cudaPointerGetAttributes`.
static struct host_range {
  const char *start;
  size_t bytes;
  enum cudaMemoryType type;
  struct host_range *next;
} *host_ranges;
static pthread_mutex_t host_ranges_lock = PTHREAD_MUTEX_INITIALIZER;

static cudaError_t add_host_range(const void *start, size_t bytes, enum cudaMemoryType type) {
  struct host_range *range = malloc(sizeof *range);
  pthread_mutex_lock(&host_ranges_lock);
  *range = (struct host_range){start, bytes, type, host_ranges};
  host_ranges = range;
  pthread_mutex_unlock(&host_ranges_lock);
  return cudaSuccess;
}

static cudaError_t remove_host_range(const void *start) {
  pthread_mutex_lock(&host_ranges_lock);
  struct host_range **link = &host_ranges;
  while (*link && (*link)->start != start) link = &(*link)->next;
  struct host_range *found = *link;
  if (found) *link = found->next;
  pthread_mutex_unlock(&host_ranges_lock);
  free(found);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void **pointer, size_t bytes) {
  return allocate(pointer, bytes, 0) ?: add_host_range(*pointer, bytes, cudaMemoryTypeHost);
}
SAME_AS(cudaHostAlloc, cudaMallocHost)

cudaError_t cudaMallocManaged(void **pointer, size_t bytes, unsigned flags) {
  return allocate(pointer, bytes, 0) ?: add_host_range(*pointer, bytes, cudaMemoryTypeManaged);
}

cudaError_t cudaHostRegister(void *pointer, size_t bytes, unsigned flags) {
  return add_host_range(pointer, bytes, cudaMemoryTypeHost);
}
SAME_AS(cudaHostUnregister, remove_host_range)

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer) {
  enum cudaMemoryType type = in_arena(pointer) ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered;
  pthread_mutex_lock(&host_ranges_lock);
  for (struct host_range *range = host_ranges; range; range = range->next)
    if ((uintptr_t)pointer - (uintptr_t)range->start < range->bytes) type = range->type;
  pthread_mutex_unlock(&host_ranges_lock);
  *attributes = (struct cudaPointerAttributes){
      .type = type,
      .device = type == cudaMemoryTypeUnregistered ? cudaInvalidDeviceId : 0,
      .devicePointer = in_arena(pointer) ? (void *)pointer : NULL,
      .hostPointer = type == cudaMemoryTypeDevice ? NULL : (void *)pointer,
  };
  return cudaSuccess;
}

cudaError_t cudaMallocAsync(void **pointer, size_t bytes, cudaStream_t stream) {
  return capture_of(stream) ? allocate_for_graph(pointer, bytes) : cudaMalloc(pointer, bytes);
}

cudaError_t cudaMallocFromPoolAsync(void **pointer, size_t bytes, cudaMemPool_t pool, cudaStream_t s) {
  return cudaMallocAsync(pointer, bytes, s);
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int ordinal) {
  return *pool = (cudaMemPool_t)&device, cudaSuccess;
}
SAME_AS(cudaDeviceGetMemPool, cudaDeviceGetDefaultMemPool)
SAME_AS(cudaMemPoolCreate, cudaDeviceGetDefaultMemPool)

cudaError_t cudaFree(void *pointer) {
  for (struct graph_allocation *entry = graph_allocations; entry; entry = entry->next)
    if (entry->start == pointer) return cudaSuccess;
  remove_host_range(pointer);
  uint64_t known = 1;
  if (pointer) ask(RELEASE, WORDS((uint64_t)pointer), NULL, 0, &known);
  return known ? cudaSuccess : fail(cudaErrorInvalidValue);
}
SAME_AS(cudaFreeAsync, cudaFree)
SAME_AS(cudaFreeHost, cudaFree)

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(pointer, *pitch * height);
}

cudaError_t cudaMalloc3D(struct cudaPitchedPtr *pointer, struct cudaExtent extent) {
  pointer->xsize = extent.width, pointer->ysize = extent.height;
  return cudaMallocPitch(&pointer->ptr, &pointer->pitch, extent.width, extent.height * extent.depth);
}

cudaError_t cudaHostGetDevicePointer(void **pointer, void *host, unsigned flags) {
  *pointer = host;
  return in_arena(host) ? cudaSuccess : unsupported("mapping of registered host memory");
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
  *available = *total = device.memory_bytes;
  return cudaSuccess;
}

SUCCEEDS(cudaMemPrefetchAsync) SUCCEEDS(cudaMemAdvise)
SUCCEEDS(cudaMemPrefetchAsync_v2) SUCCEEDS(cudaMemAdvise_v2)
SUCCEEDS(cudaMemPoolSetAttribute) SUCCEEDS(cudaMemPoolSetAccess) SUCCEEDS(cudaMemPoolTrimTo)
SUCCEEDS(cudaMemPoolDestroy)

static char *row_of(struct side side, size_t row, size_t slice) {
  return side.start + row * side.row_bytes + slice * side.slice_bytes;
}

enum { PAGE_BYTES = 4096, LARGE_BYTES = 1 << 20 };

// Reading an untouched page of the arena through its mapping would give it memory.
static void copy_row(char *to, const char *from, size_t bytes) {
  size_t done = 0;
  while (bytes - done >= LARGE_BYTES && in_arena(from) && !in_arena(to)) {
    ssize_t count = pread(ARENA_FD, to + done, bytes - done, (uint64_t)from + done - device.arena_base);
    if (count <= 0) break;
    done += count;
  }
  memmove(to + done, from + done, bytes - done);
}

// Pages that are given back read as zeros.
static void fill_row(char *to, int value, size_t bytes) {
  size_t head = -(uintptr_t)to % PAGE_BYTES, pages = (bytes - head) / PAGE_BYTES * PAGE_BYTES;
  if ((uint8_t)value == 0 && bytes >= LARGE_BYTES && madvise(to + head, pages, MADV_REMOVE) == 0) {
    memset(to, 0, head);
    memset(to + head + pages, 0, bytes - head - pages);
  } else {
    memset(to, value, bytes);
  }
}

// A fill is a copy from a pattern.
static cudaError_t write_box(const struct work *work) {
  size_t bytes = work->size[0], rows = work->size[1];
  if (bytes == 0 || rows == 0) return cudaSuccess;
  if (!work->to.start || !(work->pattern_bytes ? in_arena(work->to.start) : !!work->from.start))
    return fail(cudaErrorInvalidValue);
  if (work->pattern_bytes == 0 && in_arena(work->from.start))
    ask(READ, WORDS((uint64_t)work->from.start), NULL, 0, NULL);
  for (size_t slice = 0; slice < work->size[2]; slice++) {
    for (size_t row = 0; row < rows; row++) {
      char *to = row_of(work->to, row, slice);
      if (work->pattern_bytes == 0) copy_row(to, row_of(work->from, row, slice), bytes);
      else if (work->pattern_bytes == 1) fill_row(to, work->pattern, bytes);
      else
        for (size_t at = 0; at < bytes; at += work->pattern_bytes)
          memcpy(to + at, &work->pattern, work->pattern_bytes);
    }
    uint64_t first = (uint64_t)row_of(work->to, 0, slice);
    if (work->pattern_bytes == 1 && rows == 1)
      ask(FILL, WORDS(first, bytes, (uint8_t)work->pattern), NULL, 0, NULL);
    else if (in_arena((void *)first))
      ask(WRITTEN, WORDS(first, bytes, rows, work->to.row_bytes), NULL, 0, NULL);
  }
  return cudaSuccess;
}

static struct work copying(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                           size_t width, size_t height) {
  return (struct work){write_box, .to = {to, to_pitch}, .from = {(char *)from, from_pitch},
                       .size = {width, height, 1}};
}

static struct work filling(void *to, size_t pitch, uint32_t pattern, uint32_t pattern_bytes,
                           size_t width, size_t height) {
  return (struct work){write_box, .to = {to, pitch}, .size = {width * pattern_bytes, height, 1},
                       .pattern = pattern, .pattern_bytes = pattern_bytes};
}

// Defines a call and its twin that takes a stream, from one body.
#define WITH_ASYNC(name, arguments, ...)                                                           \
  cudaError_t name(__VA_ARGS__) { return name##Async(UNWRAP arguments, NULL); }                    \
  cudaError_t name##Async(__VA_ARGS__, cudaStream_t stream)
#define UNWRAP(...) __VA_ARGS__

WITH_ASYNC(cudaMemcpy, (to, from, bytes, kind), void *to, const void *from, size_t bytes,
           enum cudaMemcpyKind kind) {
  return submit(stream, copying(to, 0, from, 0, bytes, 1));
}

WITH_ASYNC(cudaMemcpyPeer, (to, to_device, from, from_device, bytes), void *to, int to_device,
           const void *from, int from_device, size_t bytes) {
  return submit(stream, copying(to, 0, from, 0, bytes, 1));
}

WITH_ASYNC(cudaMemcpy2D, (to, to_pitch, from, from_pitch, width, height, kind), void *to,
           size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
           enum cudaMemcpyKind kind) {
  if (width > to_pitch || width > from_pitch) return fail(cudaErrorInvalidPitchValue);
  return submit(stream, copying(to, to_pitch, from, from_pitch, width, height));
}

WITH_ASYNC(cudaMemset, (to, value, bytes), void *to, int value, size_t bytes) {
  return submit(stream, filling(to, 0, value, 1, bytes, 1));
}

WITH_ASYNC(cudaMemset2D, (to, pitch, value, width, height), void *to, size_t pitch, int value,
           size_t width, size_t height) {
  return submit(stream, filling(to, pitch, value, 1, width, height));
}

WITH_ASYNC(cudaMemset3D, (to, value, extent), struct cudaPitchedPtr to, int value,
           struct cudaExtent extent) {
  struct work work = filling(to.ptr, to.pitch, value, 1, extent.width, extent.height);
  work.to.slice_bytes = to.pitch * to.ysize, work.size[2] = extent.depth;
  return submit(stream, work);
}

static cudaError_t find_in_symbol(void **memory, const void *host, size_t offset, size_t bytes) {
  struct symbol *symbol = find_symbol(host);
  if (!symbol || !symbol->memory) return fail(cudaErrorInvalidSymbol);
  if (offset > symbol->bytes || bytes > symbol->bytes - offset) return fail(cudaErrorInvalidValue);
  return *memory = symbol->memory + offset, cudaSuccess;
}

WITH_ASYNC(cudaMemcpyToSymbol, (host, from, bytes, offset, kind), const void *host, const void *from,
           size_t bytes, size_t offset, enum cudaMemcpyKind kind) {
  void *to;
  return find_in_symbol(&to, host, offset, bytes) ?: cudaMemcpyAsync(to, from, bytes, kind, stream);
}

WITH_ASYNC(cudaMemcpyFromSymbol, (to, host, bytes, offset, kind), void *to, const void *host,
           size_t bytes, size_t offset, enum cudaMemcpyKind kind) {
  void *from;
  return find_in_symbol(&from, host, offset, bytes) ?: cudaMemcpyAsync(to, from, bytes, kind, stream);
}

cudaError_t cudaGetSymbolAddress(void **pointer, const void *host) {
  return find_in_symbol(pointer, host, 0, 0);
}

cudaError_t cudaGetSymbolSize(size_t *bytes, const void *host) {
  void *memory;
  return find_in_symbol(&memory, host, 0, 0) ?: (*bytes = find_symbol(host)->bytes, cudaSuccess);
}
