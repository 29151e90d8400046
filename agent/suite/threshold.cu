// Images: black or white.
__global__ void threshold(const unsigned char* in, unsigned char* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = in[i] > 127 ? 255 : 0;
}
