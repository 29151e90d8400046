#include "../common.h"

constexpr int WARPS = 4;
constexpr int DIM = 32;

__device__ float warp_sum(float v) {
  for (int o = 16; o > 0; o >>= 1) v += __shfl_xor_sync(0xffffffffu, v, o);
  return v;
}

struct Running {
  float top, sum, value;
};

__device__ void attend(Running& r, float q, const float* keys, const float* values, size_t at) {
  float score = warp_sum(q * keys[at]);
  if (score > r.top) {
    float keep = expf(r.top - score);
    r.sum *= keep;
    r.value *= keep;
    r.top = score;
  }
  float weight = expf(score - r.top);
  r.sum += weight;
  r.value += weight * values[at];
}

// Attention of one new token for each sequence and head over a paged cache. A window of 0 means the whole history.
__global__ void paged_decode(const float* queries, const float* keys, const float* values, const int* page_table,
                             const int* lengths, float* out, int heads, int page_size, int max_pages, int window) {
  __shared__ Running parts[WARPS][DIM];
  int seq = blockIdx.x, head = blockIdx.y, warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const int* pages = page_table + (size_t)seq * max_pages;
  int end = min(lengths[seq], max_pages * page_size);
  int begin = window > 0 ? max(end - window, 0) : 0;
  size_t mine = ((size_t)seq * heads + head) * DIM + lane;
  float q = queries[mine] * rsqrtf((float)DIM);

  Running r = {-FLT_MAX, 0.0f, 0.0f};
  for (int start = begin + warp; start < end; start += 32 * WARPS) {
    int t = start + lane * WARPS;
    unsigned long long my_slot = t < end ? (size_t)pages[t / page_size] * page_size + t % page_size : 0;
    int count = __popc(__ballot_sync(0xffffffffu, t < end));
    for (int i = 0; i < count; ++i) {
      size_t slot = __shfl_sync(0xffffffffu, my_slot, i);
      attend(r, q, keys, values, (slot * heads + head) * DIM + lane);
    }
  }
  parts[warp][lane] = r;
  __syncthreads();

  if (warp == 0) {
    float top = -FLT_MAX, sum = 0.0f, value = 0.0f;
    for (int w = 0; w < WARPS; ++w) top = fmaxf(top, parts[w][lane].top);
    for (int w = 0; w < WARPS; ++w) {
      float factor = expf(parts[w][lane].top - top);
      sum += parts[w][lane].sum * factor;
      value += parts[w][lane].value * factor;
    }
    out[mine] = end > begin ? value / sum : 0.0f;
  }
}

int main(int argc, char** argv) {
  int seqs = arg_int(argc, argv, 1, 4), heads = arg_int(argc, argv, 2, 2), page_size = arg_int(argc, argv, 3, 16);
  int max_pages = arg_int(argc, argv, 4, 8), window = arg_int(argc, argv, 5, 0);
  int moved = arg_int(argc, argv, 6, 0);  // pages of each sequence that were swapped out and came back elsewhere
  int pool = seqs * (max_pages + moved);
  std::vector<int> table((size_t)seqs * max_pages);
  for (size_t i = 0; i < table.size(); ++i) table[i] = i;
  int spare = seqs * max_pages;
  for (int s = 0; s < seqs; ++s)
    for (int i = 0; i < moved; ++i) table[s * max_pages + random_int(0, max_pages)] = spare++;
  size_t cache = (size_t)pool * page_size * heads * DIM, n = (size_t)seqs * heads * DIM;
  int* lengths = to_device(random_ints(seqs, max_pages * page_size / 2, max_pages * page_size + 1));
  float* queries = to_device(random_floats(n, -2.0f, 2.0f));
  float* keys = to_device(random_floats(cache, -2.0f, 2.0f));
  float* values = to_device(random_floats(cache, -1.0f, 1.0f));
  int* d_table = to_device(table);
  float* out = device_zeros<float>(n);
  paged_decode<<<dim3(seqs, heads), WARPS * 32>>>(queries, keys, values, d_table, lengths, out, heads, page_size,
                                                  max_pages, window);
  print_checksum("out", out, n);
}
