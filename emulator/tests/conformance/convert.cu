#include "harness.cuh"

KERNEL(convert_between_integers) {
#define FROM(source, k, value)                                                                                    \
    OP1("cvt.s8" source, r, #k(value)) OP1("cvt.u8" source, r, #k(value)) OP1("cvt.s16" source, h, #k(value))     \
    OP1("cvt.u16" source, r, #k(value)) OP1("cvt.s32" source, r, #k(value)) OP1("cvt.s64" source, l, #k(value))   \
    OP1("cvt.u64" source, l, #k(value))
    u16 a = t.a;
    FROM(".s8", r, t.a) FROM(".u8", r, t.a) FROM(".s16", h, a) FROM(".u16", h, a)
    FROM(".s32", r, t.a) FROM(".u32", r, t.a) FROM(".s64", l, t.A)
    u64 wide = i64(t.A) >> (t.c & 63);
    OP1("cvt.sat.s8.s32", r, "r"(u32(wide)))
    OP1("cvt.sat.u8.s32", r, "r"(u32(wide)))
    OP1("cvt.sat.s16.u32", h, "r"(u32(wide)))
    OP1("cvt.sat.u32.s32", r, "r"(u32(wide)))
    OP1("cvt.sat.s32.s64", r, "l"(wide))
    OP1("cvt.sat.u32.u64", r, "l"(wide))
    OP1("cvt.sat.s64.u64", l, "l"(wide))
}

KERNEL(convert_integers_to_floats) {
    u64 wide = i64(t.A) >> (t.c & 31);
#define TO_FLOAT(mode)                                                                      \
    OP1("cvt" mode ".f32.s32", f, "r"(t.a)) OP1("cvt" mode ".f32.u32", f, "r"(t.a))         \
    OP1("cvt" mode ".f32.s64", f, "l"(wide)) OP1("cvt" mode ".f32.u64", f, "l"(wide))       \
    OP1("cvt" mode ".f64.s32", d, "r"(t.a)) OP1("cvt" mode ".f64.u32", d, "r"(t.a))         \
    OP1("cvt" mode ".f64.s64", d, "l"(wide)) OP1("cvt" mode ".f64.u64", d, "l"(wide))       \
    OP1("cvt" mode ".f32.s16", f, "h"(u16(t.a)))
    EACH_ROUNDING(TO_FLOAT)
}

#define TO_INTEGER(mode)                                                                    \
    OP1("cvt" mode "i.s32.f32", r, "f"(t.x)) OP1("cvt" mode "i.u32.f32", r, "f"(t.x))       \
    OP1("cvt" mode "i.s64.f32", l, "f"(t.x)) OP1("cvt" mode "i.u64.f32", l, "f"(t.x))       \
    OP1("cvt" mode "i.s32.f64", r, "d"(t.X)) OP1("cvt" mode "i.u32.f64", r, "d"(t.X))       \
    OP1("cvt" mode "i.s64.f64", l, "d"(t.X)) OP1("cvt" mode "i.u64.f64", l, "d"(t.X))       \
    OP1("cvt" mode "i.s16.f32", h, "f"(t.x)) OP1("cvt" mode "i.u16.f32", h, "f"(t.x))

KERNEL(convert_any_floats_to_integers) { EACH_ROUNDING(TO_INTEGER) }

KERNEL(convert_small_floats_to_integers) {
    t.x = __fmul_rn(int(t.a) >> 12, 0.25f), t.X = __dmul_rn(int(t.a), 0.25);
    EACH_ROUNDING(TO_INTEGER)
}

KERNEL(convert_between_floats) {
    double near = __dmul_rn(t.x, __longlong_as_double(t.B >> 12 | 0x3ff0000000000000));
#define NARROW(mode)                                                                        \
    OP1("cvt" mode ".f32.f64", f, "d"(t.X)) OP1("cvt" mode ".f32.f64", f, "d"(near))        \
    OP1("cvt" mode "i.f32.f32", f, "f"(t.x)) OP1("cvt" mode "i.f64.f64", d, "d"(near))
    EACH_ROUNDING(NARROW)
    OP1("cvt.f64.f32", d, "f"(t.x))
    OP1("cvt.ftz.f64.f32", d, "f"(t.x))
    OP1("cvt.sat.f32.f32", f, "f"(t.x))
    OP1("cvt.ftz.f32.f32", f, "f"(t.x))
    OP1("cvt.rna.tf32.f32", r, "f"(fabsf(t.x) < 1e38f ? t.x : 1.0f))
}
