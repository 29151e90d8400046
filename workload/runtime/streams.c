// Streams and events. Work is done as soon as it is submitted, unless its stream is being captured.

// One end of a copy or a fill, whose size is in bytes, rows and slices.
struct side {
  char *start;
  size_t row_bytes, slice_bytes;
};

// Something that a stream or a graph can do. Copies of it share `payload`.
struct work {
  cudaError_t (*perform)(const struct work *);
  union {
    struct {
      uint64_t words[REQUEST_WORDS];
      char *payload;
      size_t payload_bytes;
    };
    struct {
      struct side to, from;
      size_t size[3];
      uint32_t pattern, pattern_bytes;
    };
    struct {
      cudaHostFn_t function;
      void *data;
    };
  };
};

struct CUgraphNode_st {
  struct work work;
  cudaGraphNode_t *after;
  size_t after_count;
  uint64_t last_ordering;
};

struct CUgraph_st {
  cudaGraphNode_t *nodes;
  size_t count;
  int is_capturing;
};

struct CUstream_st {
  cudaGraph_t graph;
  unsigned flags;
  int priority;
};

// It holds host time, so what a program prints as GPU time is not.
struct CUevent_st {
  struct timespec time;
  cudaGraph_t graph;
};

static cudaGraphNode_t add_node(cudaGraph_t graph, struct work work) {
  cudaGraphNode_t node = calloc(1, sizeof *node);
  node->work = work;
  if ((graph->count & (graph->count - 1)) == 0)
    graph->nodes = realloc(graph->nodes, (2 * graph->count + 1) * sizeof node);
  return graph->nodes[graph->count++] = node;
}

static struct CUstream_st *state_of(cudaStream_t stream) {
  static __thread struct CUstream_st default_stream;
  return (uintptr_t)stream > (uintptr_t)cudaStreamPerThread ? stream : &default_stream;
}

// The legacy stream cannot be captured.
static int is_legacy(cudaStream_t stream) {
#ifdef WARPSMITH_PER_THREAD_STREAMS
  return stream == cudaStreamLegacy;
#else
  return stream == cudaStreamLegacy || !stream;
#endif
}

static _Atomic int open_captures;

static cudaGraph_t capture_of(cudaStream_t stream) {
  cudaGraph_t graph = is_legacy(stream) ? NULL : state_of(stream)->graph;
  return graph && graph->is_capturing ? graph : NULL;
}

static cudaError_t submit(cudaStream_t stream, struct work work) {
  if (!capture_of(stream)) return work.perform(&work);
  add_node(capture_of(stream), work);
  return cudaSuccess;
}

enum { LEAST_PRIORITY = 0, GREATEST_PRIORITY = -5 };

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
  if (priority > LEAST_PRIORITY) priority = LEAST_PRIORITY;
  if (priority < GREATEST_PRIORITY) priority = GREATEST_PRIORITY;
  *stream = malloc(sizeof **stream);
  **stream = (struct CUstream_st){NULL, flags, priority};
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, LEAST_PRIORITY);
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) { return cudaStreamCreateWithFlags(stream, cudaStreamDefault); }

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned *flags) {
  return *flags = state_of(stream)->flags, cudaSuccess;
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority) {
  return *priority = state_of(stream)->priority, cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
  if (least) *least = LEAST_PRIORITY;
  if (greatest) *greatest = GREATEST_PRIORITY;
  return cudaSuccess;
}

// An event that was recorded in a capture brings the stream that waits for it into that capture.
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  if (!event) return fail(cudaErrorInvalidResourceHandle);
  if (event->graph && event->graph->is_capturing) state_of(stream)->graph = event->graph;
  return cudaSuccess;
}

static cudaError_t call_host(const struct work *work) {
  work->function(work->data);
  return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
  return submit(stream, (struct work){call_host, .function = function, .data = data});
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void *data,
                                  unsigned flags) {
  if (capture_of(stream)) return fail(cudaErrorStreamCaptureUnsupported);
  callback(stream, cudaSuccess, data);
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
  *event = calloc(1, sizeof **event);
  return cudaSuccess;
}
SAME_AS(cudaEventCreateWithFlags, cudaEventCreate)

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (!event) return fail(cudaErrorInvalidResourceHandle);
  event->graph = capture_of(stream);
  clock_gettime(CLOCK_MONOTONIC, &event->time);
  return cudaSuccess;
}
SAME_AS(cudaEventRecordWithFlags, cudaEventRecord)

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t stop) {
  if (!start || !stop) return fail(cudaErrorInvalidResourceHandle);
  struct timespec from = start->time, to = stop->time;
  *ms = (to.tv_sec - from.tv_sec) * 1e3 + (to.tv_nsec - from.tv_nsec) * 1e-6;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  free(event);
  return cudaSuccess;
}

SUCCEEDS(cudaStreamQuery) SUCCEEDS(cudaStreamDestroy)
SUCCEEDS(cudaStreamSetAttribute) SUCCEEDS(cudaStreamAttachMemAsync)
SUCCEEDS(cudaEventQuery)
