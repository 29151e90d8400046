#include "harness.cuh"

#define ROUNDED(modifiers, k, p, q, s)            \
    OP2("add" modifiers, k, #k(p), #k(q))         \
    OP2("sub" modifiers, k, #k(p), #k(q))         \
    OP2("mul" modifiers, k, #k(p), #k(q))         \
    OP3("fma" modifiers, k, #k(p), #k(q), #k(s))  \
    OP2("div" modifiers, k, #k(p), #k(q))         \
    OP1("rcp" modifiers, k, #k(p))                \
    OP1("sqrt" modifiers, k, #k(p))
#define SINGLE(mode) ROUNDED(mode ".f32", f, t.x, t.y, t.z)
#define FLUSHED(mode) ROUNDED(mode ".ftz.f32", f, t.x, t.y, t.z)
#define DOUBLE(mode) ROUNDED(mode ".f64", d, t.X, t.Y, t.Z)

KERNEL(float_rounding) {
    EACH_ROUNDING(SINGLE)
    t.narrow_exponents();
    EACH_ROUNDING(SINGLE)
}

KERNEL(float_flushing) { EACH_ROUNDING(FLUSHED) }

KERNEL(double_rounding) {
    EACH_ROUNDING(DOUBLE)
    t.narrow_exponents();
    EACH_ROUNDING(DOUBLE)
}

#define SIGNS(type, k, p, q)            \
    OP1("abs" type, k, #k(p))           \
    OP1("neg" type, k, #k(p))           \
    OP2("min" type, k, #k(p), #k(q))    \
    OP2("max" type, k, #k(p), #k(q))

KERNEL(float_signs_and_clamps) {
    SIGNS(".f32", f, t.x, t.y)
    SIGNS(".ftz.f32", f, t.x, t.y)
    SIGNS(".f64", d, t.X, t.Y)
    OP2("min.NaN.f32", f, "f"(t.x), "f"(t.y))
    OP2("max.NaN.f32", f, "f"(t.x), "f"(t.y))
    OP2("copysign.f32", f, "f"(t.x), "f"(t.y))
    OP2("copysign.f64", d, "d"(t.X), "d"(t.Y))
    OP2("add.rn.sat.f32", f, "f"(t.x), "f"(t.y))
    OP2("mul.rn.sat.f32", f, "f"(t.x), "f"(t.y))
    OP3("fma.rn.sat.f32", f, "f"(t.x), "f"(t.y), "f"(t.z))
}

KERNEL(approx_instructions) {
    t.narrow_exponents();
    float positive = fabsf(t.x);
    OP1("rcp.approx.f32", f, "f"(t.x))
    OP1("rcp.approx.ftz.f32", f, "f"(t.x))
    OP1("sqrt.approx.f32", f, "f"(positive))
    OP1("rsqrt.approx.f32", f, "f"(positive))
    OP1("sin.approx.f32", f, "f"(t.x))
    OP1("cos.approx.f32", f, "f"(t.x))
    OP1("lg2.approx.f32", f, "f"(positive))
    OP1("ex2.approx.f32", f, "f"(t.x))
    OP1("ex2.approx.ftz.f32", f, "f"(t.x))
    OP2("div.approx.f32", f, "f"(t.x), "f"(t.y))
    OP2("div.full.f32", f, "f"(t.x), "f"(t.y))
    PTX("{ .reg .f64 s; rsqrt.approx.f64 s, %1; cvt.rn.f32.f64 %0, s; }", f, "d"(fabs(t.X)))
    PTX("{ .reg .f64 s; rcp.approx.ftz.f64 s, %1; cvt.rn.f32.f64 %0, s; }", f, "d"(t.X))
}
