#include "harness.cuh"

#define COMPARE(test, k, p, q) TEST("setp." test " p, %1, %2;", #k(p), #k(q))
#define ORDERED(type, k, p, q)                                                              \
    COMPARE("eq" type, k, p, q) COMPARE("ne" type, k, p, q) COMPARE("lt" type, k, p, q)     \
    COMPARE("le" type, k, p, q) COMPARE("gt" type, k, p, q) COMPARE("ge" type, k, p, q)
#define FLOATS(type, k, p, q)                                                               \
    ORDERED(type, k, p, q) ORDERED("u" type, k, p, q) COMPARE("num" type, k, p, q) COMPARE("nan" type, k, p, q)

KERNEL(compare_integers) {
    if (t.d % 5 == 0) t.B = t.A, t.b = t.a;
    u16 a = t.a, b = t.b;
    ORDERED(".s16", h, a, b)
    ORDERED(".u16", h, a, b)
    ORDERED(".s32", r, t.a, t.b)
    ORDERED(".u32", r, t.a, t.b)
    ORDERED(".s64", l, t.A, t.B)
    ORDERED(".u64", l, t.A, t.B)
    COMPARE("lo.u32", r, t.a, t.b) COMPARE("ls.u32", r, t.a, t.b)
    COMPARE("hi.u32", r, t.a, t.b) COMPARE("hs.u32", r, t.a, t.b)
}

KERNEL(compare_floats) {
    if (t.d % 5 == 0) t.Y = t.X, t.y = t.x;
    FLOATS(".f32", f, t.x, t.y)
    FLOATS(".ftz.f32", f, t.x, t.y)
    FLOATS(".f64", d, t.X, t.Y)
#define CLASSIFY(class) TEST("testp." class ".f32 p, %1;", "f"(t.x)) TEST("testp." class ".f64 p, %1;", "d"(t.X))
    CLASSIFY("finite") CLASSIFY("infinite") CLASSIFY("number") CLASSIFY("notanumber")
    CLASSIFY("normal") CLASSIFY("subnormal")
}

KERNEL(compare_and_select) {
#define COMBINED(text) TEST("setp.lt.s32 q, %3, 0; " text, "r"(t.a), "r"(t.b), "r"(t.c))
    COMBINED("setp.lt.and.s32 p, %1, %2, q;")
    COMBINED("setp.lt.or.u32 p, %1, %2, !q;")
    COMBINED("setp.ge.xor.s32 q|p, %1, %2, q;")
    COMBINED("setp.ge.s32 q|p, %1, %2;")
    COMBINED("setp.gt.u32 p, %1, %2; @!q not.pred p, p;")
    OP2("set.lt.u32.s32", r, "r"(t.a), "r"(t.b))
    OP2("set.gtu.f32.f32", f, "f"(t.x), "f"(t.y))
    OP2("set.le.s32.f64", r, "d"(t.X), "d"(t.Y))
    OP3("slct.b32.s32", r, "r"(t.a), "r"(t.b), "r"(t.c))
    OP3("slct.b64.f32", l, "l"(t.A), "l"(t.B), "f"(t.z))
}
