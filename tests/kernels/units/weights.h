// Unguarded, and each file that includes it gets its own copy.
static __constant__ float weight;
struct Size { int n; };

template <class T> __global__ void weigh(T* x) { x[threadIdx.x] *= weight; }
