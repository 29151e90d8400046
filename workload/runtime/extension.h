// Stands in for absent headers when a kernel is isolated from its file: the standard headers that they
// would bring along, and the few names of PyTorch that device code uses, with the same layouts.
#pragma once
#include <algorithm>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <type_traits>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#ifdef WARPSMITH_PYTORCH
namespace c10 {
// Arithmetic goes through float, as in PyTorch.
template <typename Bits> struct Narrow {
    Bits bits;
    Narrow() = default;
    __host__ __device__ Narrow(float value) : bits(value) {}
    __host__ __device__ Narrow(const Bits &value) : bits(value) {}
    __host__ __device__ operator float() const { return float(bits); }
    __host__ __device__ explicit operator Bits() const { return bits; }
    __host__ __device__ Narrow &operator+=(Narrow other) { return *this = float(*this) + float(other); }
    __host__ __device__ Narrow &operator*=(Narrow other) { return *this = float(*this) * float(other); }
};
struct Half : Narrow<__half> { using Narrow::Narrow; };
struct BFloat16 : Narrow<__nv_bfloat16> { using Narrow::Narrow; };
} // namespace c10

// In PyTorch these calls are ambiguous, so code that makes them must not compile here either.
#define WARPSMITH_NO_SHUFFLE(name) template <typename Bits, typename... Rest> __device__ void name(unsigned, const c10::Narrow<Bits> &, Rest...) = delete;
WARPSMITH_NO_SHUFFLE(__shfl_sync)
WARPSMITH_NO_SHUFFLE(__shfl_up_sync)
WARPSMITH_NO_SHUFFLE(__shfl_down_sync)
WARPSMITH_NO_SHUFFLE(__shfl_xor_sync)

namespace at {
using c10::BFloat16;
using c10::Half;
template <typename T>
using opmath_type = typename std::conditional<sizeof(T) == 2 && !std::is_integral<T>::value, float, T>::type;
template <typename T, bool is_cuda>
using acc_type = typename std::conditional<std::is_integral<T>::value, int64_t, opmath_type<T>>::type;

template <typename T> struct DefaultPtrTraits { using PtrType = T *; };
template <typename T> struct RestrictPtrTraits { using PtrType = T *__restrict__; };

template <typename T, size_t N, typename Index> struct TensorSlice {
    T *start;
    const Index *sizes, *strides;
    __device__ Index size(Index axis) const { return sizes[axis]; }
    __device__ Index stride(Index axis) const { return strides[axis]; }
    __device__ T *data() const { return start; }
    __device__ decltype(auto) operator[](Index at) const {
        if constexpr (N == 1) return start[at * strides[0]];
        else return TensorSlice<T, N - 1, Index>{start + at * strides[0], sizes + 1, strides + 1};
    }
};

template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits, typename Index = int64_t>
struct GenericPackedTensorAccessor {
    typename Traits<T>::PtrType start;
    Index sizes[N], strides[N];
    __device__ Index size(Index axis) const { return sizes[axis]; }
    __device__ Index stride(Index axis) const { return strides[axis]; }
    __device__ T *data() const { return start; }
    __device__ decltype(auto) operator[](Index at) const { return TensorSlice<T, N, Index>{start, sizes, strides}[at]; }
};
template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits, typename Index = int64_t>
using PackedTensorAccessor = GenericPackedTensorAccessor<T, N, Traits, Index>;
template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, N, Traits, int32_t>;
template <typename T, size_t N, template <typename> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, N, Traits, int64_t>;

namespace native {}
namespace cuda { namespace detail {} }
} // namespace at

namespace torch { using namespace at; }

template <typename T, typename U> __device__ T gpuAtomicAdd(T *to, U value) { return atomicAdd(to, T(value)); }
template <typename T, typename U> __device__ void gpuAtomicAddNoReturn(T *to, U value) { atomicAdd(to, T(value)); }

#define C10_WARP_SIZE 32
#define C10_DEVICE __device__
#define C10_HOST_DEVICE __host__ __device__
#define C10_LAUNCH_BOUNDS_1(threads) __launch_bounds__(threads)
#define C10_LAUNCH_BOUNDS_2(threads, blocks) __launch_bounds__(threads, blocks)
#define CUDA_KERNEL_ASSERT(condition) assert(condition)
#define CUDA_KERNEL_LOOP(i, n) \
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += blockDim.x * gridDim.x)
#endif
