
// Texture references, which CUDA 12 removed. They are only ever analysed, so any texture will do.
template <class T, int Dimensions = 1, cudaTextureReadMode Mode = cudaReadModeElementType>
struct __attribute__((device_builtin_texture_type)) texture {};

template <class T, cudaTextureReadMode Mode> struct warpsmith_texel { using type = T; };
template <class T> struct warpsmith_texel<T, cudaReadModeNormalizedFloat> {
    template <class U> static auto floats(U* u, int) -> decltype(u->w, float4());
    template <class U> static auto floats(U* u, long) -> decltype(u->y, float2());
    static float floats(...);
    using type = decltype(floats((T*)0, 0));
};

#define WARPSMITH_FETCH(name)                                                    \
    template <class T, int Dimensions, cudaTextureReadMode Mode, class... Index> \
    __device__ auto name(texture<T, Dimensions, Mode>, Index... index) {         \
        typename warpsmith_texel<T, Mode>::type texel;                           \
        name(&texel, cudaTextureObject_t(0), index...);                          \
        return texel;                                                            \
    }
WARPSMITH_FETCH(tex1Dfetch)
WARPSMITH_FETCH(tex1D)
WARPSMITH_FETCH(tex2D)
WARPSMITH_FETCH(tex3D)
