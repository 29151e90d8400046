// The math library, which is ordinary PTX with tables, local arrays and calls.
#include "harness.cuh"

template <class T> __device__ void library(Case& t, T x, T y) {
    T positive = fabs(x), large = x * T(1048576), unit = x / T(2);
    T results[] = {exp(x),        exp2(x),         exp10(x),      expm1(x),     log(positive), log2(positive),
                   log10(positive), log1p(positive), sin(x),      cos(x),       tan(unit),     sin(large),
                   cos(large),    asin(unit),      acos(unit),    atan(x),      atan2(x, y),   sinh(x),
                   cosh(x),       tanh(x),         asinh(x),      erf(x),       erfc(x),       cbrt(x),
                   hypot(x, y),   pow(positive, y), tgamma(positive), lgamma(positive), fmod(large, y), rsqrt(positive),
                   sinpi(x),      normcdf(x),      round(large),  ldexp(x, 5)};
    for (T result : results) t.put(float(result));
}

KERNEL(approx_float_library) {
    t.narrow_exponents();
    library(t, t.x, t.y);
}

KERNEL(approx_double_library) {
    t.narrow_exponents();
    library(t, t.X, t.Y);
}

KERNEL(math_exact_functions) {
    int exponent;
    t.put(floorf(t.x)), t.put(ceilf(t.x)), t.put(truncf(t.x)), t.put(rintf(t.x)), t.put(roundf(t.x));
    t.put(floor(t.X)), t.put(ceil(t.X)), t.put(trunc(t.X)), t.put(rint(t.X)), t.put(round(t.X));
    t.put(frexpf(t.x, &exponent)), t.put(exponent), t.put(frexp(t.X, &exponent)), t.put(exponent);
    t.put(fmod(t.X, t.Y)), t.put(nextafterf(t.x, t.y)), t.put(fdimf(t.x, t.y)), t.put(ilogb(t.X));
}
