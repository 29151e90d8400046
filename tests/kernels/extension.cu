// An extension whose host headers are not installed.
#include <ATen/cuda/CUDAContext.h>
#include <torch/extension.h>

#define CHECK_CUDA(x) TORCH_CHECK(x.is_cuda(), #x " must be on the GPU")

namespace ops {

constexpr int WIDTH = 128;

struct Shift {
    const float* in;
    float *out, amount;
    int2 size;
};

__global__ void shift(Shift p) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < p.size.x && y < p.size.y) p.out[y * p.size.x + x] = p.in[y * p.size.x + x] + p.amount;
}

template <typename scalar_t>
__global__ void through_accessors(torch::PackedTensorAccessor32<scalar_t, 2, torch::RestrictPtrTraits> a) {
    CUDA_KERNEL_LOOP(i, a.size(0)) a[i][a.size(1) - 1] *= 2;
}

__global__ void ragged(const int64_t* row_ptr, const float* in, float* out, int rows) {
    CUDA_KERNEL_LOOP(row, rows)
        for (auto at = row_ptr[row]; at < row_ptr[row + 1]; at++) out[row] += in[at];
}

template <typename scalar_t>
__global__ void row_sums(const scalar_t* in, scalar_t* out, int rows, int columns) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < rows) {
        scalar_t sum = 0;
        for (int c = 0; c < columns; c++) sum += in[row * columns + c];
        out[row] = sum;
    }
}

torch::Tensor sum(torch::Tensor in) {
    CHECK_CUDA(in);
    const int rows = in.size(0), columns = in.size(1);
    auto out = torch::empty({rows}, in.options());
    const int blocks = (rows + WIDTH - 1) / WIDTH;
    AT_DISPATCH_FLOATING_TYPES(in.scalar_type(), "sum", [&] {
        row_sums<scalar_t><<<blocks, WIDTH, 0, at::cuda::getCurrentCUDAStream()>>>(
            in.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), rows, columns);
    });
    return out;
}

} // namespace ops

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("sum", &ops::sum); }
