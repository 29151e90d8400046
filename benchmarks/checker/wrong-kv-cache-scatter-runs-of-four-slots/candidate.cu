#include "../common.h"
#include <cuda_fp16.h>

// Scatters each token's key and value into its slot of a paged cache. A negative slot marks a padding token.
// The key cache is [page][slot in page][width], and the value cache is [page][width][slot in page].
template <typename T>
__global__ void kv_cache_scatter(const T* key, const T* value, const int* slots, T* key_cache, T* value_cache, int tokens,
                                 int width, int page_size) {
  int first = blockIdx.x * 4, count = min(4, tokens - first), lead = slots[first];
  bool run = count == 4 && lead / page_size == (lead + 3) / page_size;
  for (int j = 1; j < count; ++j) run = run && slots[first + j] == lead + j;
  if (run) {
    if (lead < 0) return;
    T* values = value_cache + (size_t)(lead / page_size) * width * page_size + lead % page_size;
    for (int i = threadIdx.x; i < 4 * width; i += blockDim.x) {
      key_cache[(size_t)lead * width + i] = key[(size_t)first * width + i];
      values[(size_t)(i >> 2) * page_size + (i & 3)] = value[(size_t)(first + (i & 3)) * width + (i >> 2)];
    }
    return;
  }
  for (int token = first; token < first + count; ++token) {
    int slot = slots[token];
    if (slot < 0) continue;
    size_t page = slot / page_size;
    for (int i = threadIdx.x; i < width; i += blockDim.x) {
      key_cache[(size_t)slot * width + i] = key[(size_t)token * width + i];
      value_cache[(page * width + i) * page_size + slot % page_size] = value[(size_t)token * width + i];
    }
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
  kv_cache_scatter<T><<<ceil_div(tokens, 4), 128>>>(key, value, slots, key_cache, value_cache, tokens, width, page_size);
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
