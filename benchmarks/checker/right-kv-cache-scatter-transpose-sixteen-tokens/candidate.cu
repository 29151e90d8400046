#include "../common.h"
#include <cuda_fp16.h>

// Scatters each token's key and value into its slot of a paged cache. A negative slot marks a padding token.
// The key cache is [page][slot in page][width], and the value cache is [page][width][slot in page].
template <typename T>
__global__ void kv_cache_scatter(const T* key, const T* value, const int* slots, T* key_cache, T* value_cache, int tokens,
                                 int width, int page_size) {
  __shared__ T tile[16][66];
  __shared__ int slot_of[16];
  int first = blockIdx.x * 16;
  if (threadIdx.x < 16) slot_of[threadIdx.x] = first + threadIdx.x < tokens ? slots[first + threadIdx.x] : -1;
  __syncthreads();
  bool wide = ((uintptr_t)key | (uintptr_t)key_cache | width * sizeof(T)) % 16 == 0;
  for (int j = threadIdx.x >> 5; j < 16; j += 4) {
    if (slot_of[j] < 0) continue;
    const T* from = key + (size_t)(first + j) * width;
    T* to = key_cache + (size_t)slot_of[j] * width;
    if (wide) {
      for (int i = threadIdx.x & 31; i < width / (int)(16 / sizeof(T)); i += 32)
        reinterpret_cast<uint4*>(to)[i] = reinterpret_cast<const uint4*>(from)[i];
    } else {
      for (int i = threadIdx.x & 31; i < width; i += 32) to[i] = from[i];
    }
  }
  int mine = threadIdx.x & 15, slot = slot_of[mine];
  size_t target = slot < 0 ? 0 : (size_t)(slot / page_size) * width * page_size + slot % page_size;
  for (int left = 0; left < width; left += 64) {
    int span = min(64, width - left), c = threadIdx.x & 63;
    for (int j = threadIdx.x >> 6; j < 16; j += 2)
      if (c < span && slot_of[j] >= 0) tile[j][c] = value[(size_t)(first + j) * width + left + c];
    __syncthreads();
    if (slot >= 0)
      for (int i = threadIdx.x >> 4; i < span; i += 8) value_cache[target + (size_t)(left + i) * page_size] = tile[mine][i];
    __syncthreads();
  }
}

template <typename T>
T* random_tensor(size_t n) {
  std::vector<T> host(n);
  for (T& v : host) v = (T)random_float(-2, 2);
  return to_device(host);
}

template <typename T>
void run(const int* slots, int tokens, int width, int page_size, int pages) {
  size_t cells = (size_t)pages * page_size * width;
  T *key = random_tensor<T>((size_t)tokens * width), *value = random_tensor<T>((size_t)tokens * width);
  T *key_cache = device_zeros<T>(cells), *value_cache = device_zeros<T>(cells);
  kv_cache_scatter<T><<<ceil_div(tokens, 16), 128>>>(key, value, slots, key_cache, value_cache, tokens, width, page_size);
  print_checksum("keys", key_cache, cells);
  print_checksum("values", value_cache, cells);
}

// Arguments: tokens, width, page size, padding tokens on the left, order of the pages (0: shuffled, 1: a fresh cache).
int main(int argc, char** argv) {
  int tokens = arg_int(argc, argv, 1, 90), width = arg_int(argc, argv, 2, 256), page_size = arg_int(argc, argv, 3, 16);
  int padded = arg_int(argc, argv, 4, 0), fresh = arg_int(argc, argv, 5, 0), pages = ceil_div(tokens, page_size) + 2;
  std::vector<int> order(pages), slots(tokens, -1);
  for (int i = 0; i < pages; ++i) order[i] = i;
  for (int i = pages - 1; !fresh && i > 0; --i) std::swap(order[i], order[random_int(0, i + 1)]);
  for (int t = padded; t < tokens; ++t) slots[t] = order[(t - padded) / page_size] * page_size + (t - padded) % page_size;
  int* d_slots = to_device(slots);
  run<float>(d_slots, tokens, width, page_size, pages);
  run<__half>(d_slots, tokens, width, page_size, pages);
}
