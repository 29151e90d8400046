// Arrays, which are ordinary memory here, and texture and surface objects.

struct cudaArray {
  struct side texels;
  struct cudaChannelFormatDesc format;
  size_t size[3];
};

static size_t texel_bytes(struct cudaChannelFormatDesc f) { return (f.x + f.y + f.z + f.w) / 8; }

struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                                   enum cudaChannelFormatKind kind) {
  return (struct cudaChannelFormatDesc){x, y, z, w, kind};
}

cudaError_t cudaGetChannelDesc(struct cudaChannelFormatDesc *format, cudaArray_const_t array) {
  return *format = array->format, cudaSuccess;
}

cudaError_t cudaMalloc3DArray(cudaArray_t *array, const struct cudaChannelFormatDesc *format,
                              struct cudaExtent extent, unsigned flags) {
  size_t row_bytes = extent.width * texel_bytes(*format), rows = extent.height ?: 1;
  if (row_bytes == 0) return fail(cudaErrorInvalidValue);
  *array = malloc(sizeof **array);
  **array = (struct cudaArray){{NULL, row_bytes, row_bytes * rows}, *format,
                               {extent.width, rows, extent.depth ?: 1}};
  return cudaMalloc((void **)&(*array)->texels.start, row_bytes * rows * (*array)->size[2]);
}

cudaError_t cudaMallocArray(cudaArray_t *array, const struct cudaChannelFormatDesc *format,
                            size_t width, size_t height, unsigned flags) {
  return cudaMalloc3DArray(array, format, (struct cudaExtent){width, height, 0}, flags);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
  cudaError_t status = cudaFree(array ? array->texels.start : NULL);
  free(array);
  return status;
}

WITH_ASYNC(cudaMemcpyToArray, (to, x, y, from, bytes, kind), cudaArray_t to, size_t x, size_t y,
           const void *from, size_t bytes, enum cudaMemcpyKind kind) {
  return cudaMemcpyAsync(row_of(to->texels, y, 0) + x, from, bytes, kind, stream);
}

WITH_ASYNC(cudaMemcpyFromArray, (to, from, x, y, bytes, kind), void *to, cudaArray_const_t from,
           size_t x, size_t y, size_t bytes, enum cudaMemcpyKind kind) {
  return cudaMemcpyAsync(to, row_of(from->texels, y, 0) + x, bytes, kind, stream);
}

WITH_ASYNC(cudaMemcpy2DToArray, (to, x, y, from, pitch, width, height, kind), cudaArray_t to, size_t x,
           size_t y, const void *from, size_t pitch, size_t width, size_t height,
           enum cudaMemcpyKind kind) {
  return cudaMemcpy2DAsync(row_of(to->texels, y, 0) + x, to->texels.row_bytes, from, pitch, width,
                           height, kind, stream);
}

WITH_ASYNC(cudaMemcpy2DFromArray, (to, pitch, from, x, y, width, height, kind), void *to, size_t pitch,
           cudaArray_const_t from, size_t x, size_t y, size_t width, size_t height,
           enum cudaMemcpyKind kind) {
  return cudaMemcpy2DAsync(to, pitch, row_of(from->texels, y, 0) + x, from->texels.row_bytes, width,
                           height, kind, stream);
}

// Widths and positions count texels in an array, and bytes elsewhere.
static struct side side_of(cudaArray_const_t array, struct cudaPitchedPtr plain, struct cudaPos at) {
  struct side side = {plain.ptr, plain.pitch, plain.pitch * plain.ysize};
  if (array) side = array->texels;
  side.start = row_of(side, at.y, at.z) + at.x * (array ? texel_bytes(array->format) : 1);
  return side;
}

static struct work copying_box(const struct cudaMemcpy3DParms *p) {
  cudaArray_const_t array = p->dstArray ?: p->srcArray;
  size_t bytes = p->extent.width * (array ? texel_bytes(array->format) : 1);
  return (struct work){write_box, .to = side_of(p->dstArray, p->dstPtr, p->dstPos),
                       .from = side_of(p->srcArray, p->srcPtr, p->srcPos),
                       .size = {bytes, p->extent.height, p->extent.depth}};
}

WITH_ASYNC(cudaMemcpy3D, (parameters), const struct cudaMemcpy3DParms *parameters) {
  return submit(stream, copying_box(parameters));
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t *handle, const struct cudaResourceDesc *resource,
                                    const struct cudaTextureDesc *given,
                                    const struct cudaResourceViewDesc *view) {
  if (view) return unsupported("views of textures");
  struct cudaTextureDesc t = *given;
  struct cudaArray a;
  if (resource->resType == cudaResourceTypeArray) {
    a = *resource->res.array.array;
  } else if (resource->resType == cudaResourceTypePitch2D) {
    __auto_type r = resource->res.pitch2D;
    a = (struct cudaArray){{r.devPtr, r.pitchInBytes}, r.desc, {r.width, r.height, 1}};
  } else if (resource->resType == cudaResourceTypeLinear) {
    __auto_type r = resource->res.linear;
    size_t count = r.sizeInBytes / (texel_bytes(r.desc) ?: 1);
    a = (struct cudaArray){{r.devPtr, r.sizeInBytes}, r.desc, {count, 1, 1}};
    // Linear memory is never filtered, and reads as zero beyond its end.
    t = (struct cudaTextureDesc){.addressMode = {cudaAddressModeBorder}, .readMode = t.readMode};
  } else {
    return unsupported("mipmaps");
  }
  if (a.format.f > cudaChannelFormatKindFloat || t.sRGB) return unsupported("packed or sRGB textures");
  uint32_t border[4];
  memcpy(border, t.borderColor, sizeof border);
  uint64_t channels = a.format.x ? texel_bytes(a.format) * 8 / a.format.x : 0;
  ask(TEXTURE,
      WORDS((uint64_t)a.texels.start, a.size[0], a.size[1], a.size[2], a.texels.row_bytes, channels,
            a.format.x / 8, a.format.f, t.addressMode[0], t.addressMode[1], t.addressMode[2],
            border[0], border[1], border[2], border[3], t.normalizedCoords,
            t.filterMode == cudaFilterModeLinear, t.readMode == cudaReadModeNormalizedFloat),
      NULL, 0, (uint64_t *)handle);
  return *handle ? cudaSuccess : fail(cudaErrorInvalidValue);
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t handle) {
  uint64_t known = 1;
  if (handle) ask(RELEASE, WORDS(handle), NULL, 0, &known);
  return known ? cudaSuccess : fail(cudaErrorInvalidValue);
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t *handle, const struct cudaResourceDesc *resource) {
  return cudaCreateTextureObject(handle, resource, &(struct cudaTextureDesc){0}, NULL);
}
SAME_AS(cudaDestroySurfaceObject, cudaDestroyTextureObject)
