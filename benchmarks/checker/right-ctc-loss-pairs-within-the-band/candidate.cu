#include "../common.h"

__device__ __forceinline__ float log_add(float a, float b, float c) {
  float top = fmaxf(a, fmaxf(b, c));
  if (top == -INFINITY) return top;
  return top + logf(expf(a - top) + expf(b - top) + expf(c - top));
}

// One block for each sample. Class 0 is the blank. A sample with no alignment gets a loss of 0.
__global__ void ctc_loss(const float* log_probs, const int* labels, const int* label_counts, float* loss, int frames,
                         int classes, int max_labels) {
  extern __shared__ float alpha[];
  const float* probs = log_probs + (size_t)blockIdx.x * frames * classes;
  const int* label = labels + (size_t)blockIdx.x * max_labels;
  int count = min(max(label_counts[blockIdx.x], 0), max_labels), states = 2 * count + 1;
  float *prev = alpha, *next = alpha + 2 * max_labels + 1;
  for (int s = threadIdx.x; s < states; s += blockDim.x) {
    prev[s] = s < 2 ? probs[s ? label[0] : 0] : -INFINITY;
    next[s] = -INFINITY;
  }
  __syncthreads();
  for (int t = 1; t < frames; ++t) {
    const float* frame = probs + (size_t)t * classes;
    int lowest = max(count - (frames - t), 0);
    for (int i = lowest + threadIdx.x; i <= count; i += blockDim.x) {
      float blank = prev[2 * i], behind = i > 0 ? prev[2 * i - 1] : -INFINITY;
      next[2 * i] = log_add(blank, behind, -INFINITY) + frame[0];
      if (i < count) {
        int symbol = label[i];
        bool jump = i > 0 && label[i - 1] != symbol;
        next[2 * i + 1] = log_add(prev[2 * i + 1], blank, jump ? behind : -INFINITY) + frame[symbol];
      }
    }
    __syncthreads();
    float* done = next;
    next = prev;
    prev = done;
  }
  if (threadIdx.x == 0) {
    float total = log_add(prev[states - 1], count > 0 ? prev[states - 2] : -INFINITY, -INFINITY);
    loss[blockIdx.x] = total == -INFINITY ? 0.f : -total;
  }
}

// Arguments: batch, frames, classes, most labels, fewest labels, padding (0: blanks, 1: the last label again).
int main(int argc, char** argv) {
  int batch = arg_int(argc, argv, 1, 8), frames = arg_int(argc, argv, 2, 60), classes = arg_int(argc, argv, 3, 29);
  int max_labels = arg_int(argc, argv, 4, 20), fewest = arg_int(argc, argv, 5, 5), padding = arg_int(argc, argv, 6, 0);
  std::vector<int> counts = random_ints(batch, fewest, max_labels + 1), labels = random_ints(batch * max_labels, 1, classes);
  for (int b = 0; b < batch; ++b)
    for (int i = counts[b]; i < max_labels; ++i) labels[b * max_labels + i] = padding && i ? labels[b * max_labels + i - 1] : 0;
  float *log_probs = to_device(random_floats((size_t)batch * frames * classes, -6, -1)), *loss = device_zeros<float>(batch);
  int *d_labels = to_device(labels), *d_counts = to_device(counts);
  ctc_loss<<<batch, 64, 2 * (2 * max_labels + 1) * sizeof(float)>>>(log_probs, d_labels, d_counts, loss, frames, classes, max_labels);
  print_checksum("loss", loss, batch);
}
