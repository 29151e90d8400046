// Graphs, captured or built by hand. Nodes run one at a time, each after those that it depends on and
// otherwise in the order in which they were added. Graphs and their instances share the arguments of
// launches, so none is ever freed.

struct CUgraphExec_st {
  struct step {
    struct work work;
    cudaGraphNode_t node;
  } *steps;
  size_t count;
};

cudaError_t cudaGraphCreate(cudaGraph_t *graph, unsigned flags) {
  *graph = calloc(1, sizeof **graph);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
  if (is_legacy(stream)) return fail(cudaErrorStreamCaptureUnsupported);
  if (capture_of(stream)) return fail(cudaErrorIllegalState);
  cudaGraphCreate(&state_of(stream)->graph, 0);
  state_of(stream)->graph->is_capturing = 1;
  open_captures++;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
  if (!(*graph = capture_of(stream))) return fail(cudaErrorIllegalState);
  (*graph)->is_capturing = 0;
  open_captures--;
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
  *status = capture_of(stream) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

static void depend(cudaGraphNode_t node, const cudaGraphNode_t *after, size_t count) {
  node->after = realloc(node->after, (node->after_count + count) * sizeof *after);
  for (size_t i = 0; i < count; i++) node->after[node->after_count++] = after[i];
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                     const cudaGraphNode_t *to,
#if CUDART_VERSION >= 13000
                                     const cudaGraphEdgeData *edges,
#endif
                                     size_t count) {
  for (size_t i = 0; i < count; i++) depend(to[i], &from[i], 1);
  return cudaSuccess;
}

#define NODE_PLACE cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count
#define ADD_NODE(work) (depend(*node = add_node(graph, work), after, count), cudaSuccess)

static cudaError_t prepare_node(struct work *work, const struct cudaKernelNodeParams *p, void *site) {
  if (p->extra) return unsupported("kernel arguments in one buffer");
  struct configuration c = {p->gridDim, p->blockDim, p->sharedMemBytes, NULL, site};
  return prepare_launch(work, p->func, p->kernelParams, c);
}

cudaError_t cudaGraphAddKernelNode(NODE_PLACE, const struct cudaKernelNodeParams *p) {
  struct work work;
  return prepare_node(&work, p, __builtin_return_address(0)) ?: ADD_NODE(work);
}

cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node, const struct cudaKernelNodeParams *p) {
  return prepare_node(&node->work, p, __builtin_return_address(0));
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t instance, cudaGraphNode_t node,
                                             const struct cudaKernelNodeParams *p) {
  for (size_t i = 0; i < instance->count; i++)
    if (instance->steps[i].node == node)
      return prepare_node(&instance->steps[i].work, p, __builtin_return_address(0));
  return fail(cudaErrorInvalidValue);
}

cudaError_t cudaGraphAddMemcpyNode(NODE_PLACE, const struct cudaMemcpy3DParms *p) {
  return ADD_NODE(copying_box(p));
}

cudaError_t cudaGraphAddMemcpyNode1D(NODE_PLACE, void *to, const void *from, size_t bytes,
                                     enum cudaMemcpyKind kind) {
  return ADD_NODE(copying(to, 0, from, 0, bytes, 1));
}

cudaError_t cudaGraphAddMemsetNode(NODE_PLACE, const struct cudaMemsetParams *p) {
  if (p->elementSize != 1 && p->elementSize != 2 && p->elementSize != 4) return fail(cudaErrorInvalidValue);
  return ADD_NODE(filling(p->dst, p->pitch, p->value, p->elementSize, p->width, p->height));
}

cudaError_t cudaGraphAddHostNode(NODE_PLACE, const struct cudaHostNodeParams *p) {
  return ADD_NODE(((struct work){call_host, .function = p->fn, .data = p->userData}));
}

cudaError_t cudaGraphAddEmptyNode(NODE_PLACE) { return ADD_NODE((struct work){NULL}); }
SAME_AS(cudaGraphAddMemFreeNode, cudaGraphAddEmptyNode)

cudaError_t cudaGraphAddMemAllocNode(NODE_PLACE, struct cudaMemAllocNodeParams *p) {
  return allocate_for_graph(&p->dptr, p->bytesize) ?: cudaGraphAddEmptyNode(node, graph, after, count);
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count) {
  for (size_t i = 0; nodes && i < *count; i++) nodes[i] = i < graph->count ? graph->nodes[i] : NULL;
  if (!nodes || *count > graph->count) *count = graph->count;
  return cudaSuccess;
}

static void append_in_order(cudaGraphExec_t instance, cudaGraphNode_t node, uint64_t ordering) {
  if (node->last_ordering == ordering) return;
  node->last_ordering = ordering;
  for (size_t i = 0; i < node->after_count; i++) append_in_order(instance, node->after[i], ordering);
  instance->steps[instance->count++] = (struct step){node->work, node};
}

static struct CUgraphExec_st instance_of(cudaGraph_t graph) {
  static uint64_t orderings;
  uint64_t ordering = __atomic_add_fetch(&orderings, 1, __ATOMIC_RELAXED);
  struct CUgraphExec_st instance = {calloc(graph->count, sizeof(struct step))};
  for (size_t i = 0; i < graph->count; i++) append_in_order(&instance, graph->nodes[i], ordering);
  return instance;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *instance, cudaGraph_t graph,
                                          unsigned long long flags) {
  if (!graph) return fail(cudaErrorInvalidValue);
  *instance = malloc(sizeof **instance);
  **instance = instance_of(graph);
  return cudaSuccess;
}
SAME_AS(cudaGraphInstantiate, cudaGraphInstantiateWithFlags)

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t instance, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo *result) {
  free(instance->steps);
  *instance = instance_of(graph);
  if (result) *result = (cudaGraphExecUpdateResultInfo){cudaGraphExecUpdateSuccess};
  return cudaSuccess;
}

cudaError_t cudaGraphClone(cudaGraph_t *clone, cudaGraph_t graph) {
  struct CUgraphExec_st ordered = instance_of(graph);
  cudaGraphCreate(clone, 0);
  for (size_t i = 0; i < ordered.count; i++) add_node(*clone, ordered.steps[i].work);
  free(ordered.steps);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
  if (!instance) return fail(cudaErrorInvalidValue);
  for (size_t i = 0; i < instance->count; i++)
    if (instance->steps[i].work.perform && submit(stream, instance->steps[i].work)) return last_error;
  return cudaSuccess;
}

SUCCEEDS(cudaGraphDestroy) SUCCEEDS(cudaGraphExecDestroy) SUCCEEDS(cudaGraphUpload)
SUCCEEDS(cudaDeviceGraphMemTrim)
