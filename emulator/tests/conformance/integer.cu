#include "harness.cuh"

#define ARITHMETIC(type, k, p, q, s)                 \
    OP2("add" type, k, #k(p), #k(q))                 \
    OP2("sub" type, k, #k(p), #k(q))                 \
    OP2("mul.lo" type, k, #k(p), #k(q))              \
    OP2("mul.hi" type, k, #k(p), #k(q))              \
    OP3("mad.lo" type, k, #k(p), #k(q), #k(s))       \
    OP3("mad.hi" type, k, #k(p), #k(q), #k(s))       \
    OP2("min" type, k, #k(p), #k(q))                 \
    OP2("max" type, k, #k(p), #k(q))                 \
    OP3("sad" type, k, #k(p), #k(q), #k(s))

KERNEL(integer_arithmetic) {
    u16 a = t.a, b = t.b, c = t.c;
    ARITHMETIC(".s16", h, a, b, c)
    ARITHMETIC(".u16", h, a, b, c)
    ARITHMETIC(".s32", r, t.a, t.b, t.c)
    ARITHMETIC(".u32", r, t.a, t.b, t.c)
    ARITHMETIC(".s64", l, t.A, t.B, t.C)
    ARITHMETIC(".u64", l, t.A, t.B, t.C)
    OP1("abs.s16", h, "h"(a))
    OP1("abs.s32", r, "r"(t.a))
    OP1("abs.s64", l, "l"(t.A))
    OP1("neg.s16", h, "h"(a))
    OP1("neg.s32", r, "r"(t.a))
    OP1("neg.s64", l, "l"(t.A))
}

KERNEL(integer_wide_and_saturating) {
    u16 a = t.a, b = t.b;
    OP2("mul.wide.s16", r, "h"(a), "h"(b))
    OP2("mul.wide.u16", r, "h"(a), "h"(b))
    OP2("mul.wide.s32", l, "r"(t.a), "r"(t.b))
    OP2("mul.wide.u32", l, "r"(t.a), "r"(t.b))
    OP3("mad.wide.s32", l, "r"(t.a), "r"(t.b), "l"(t.C))
    OP3("mad.wide.u32", l, "r"(t.a), "r"(t.b), "l"(t.C))
    OP2("add.sat.s32", r, "r"(t.a), "r"(t.b))
    OP2("sub.sat.s32", r, "r"(t.a), "r"(t.b))
    OP3("mad.hi.sat.s32", r, "r"(t.a), "r"(t.b), "r"(t.c))
    OP2("mul24.lo.s32", r, "r"(t.a), "r"(t.b))
    OP2("mul24.lo.u32", r, "r"(t.a), "r"(t.b))
    OP2("mul24.hi.s32", r, "r"(t.a), "r"(t.b))
    OP2("mul24.hi.u32", r, "r"(t.a), "r"(t.b))
    OP3("mad24.lo.s32", r, "r"(t.a), "r"(t.b), "r"(t.c))
    OP3("dp4a.s32.s32", r, "r"(t.a), "r"(t.b), "r"(t.c))
    OP3("dp4a.u32.s32", r, "r"(t.a), "r"(t.b), "r"(t.c))
    OP3("dp2a.lo.s32.u32", r, "r"(t.a), "r"(t.b), "r"(t.c))
    OP3("dp2a.hi.u32.s32", r, "r"(t.a), "r"(t.b), "r"(t.c))
}

#define DIVISION(bits, k, p, q)            \
    OP2("div.s" bits, k, #k(p), #k(q))     \
    OP2("rem.s" bits, k, #k(p), #k(q))     \
    OP2("div.u" bits, k, #k(p), #k(q))     \
    OP2("rem.u" bits, k, #k(p), #k(q))

KERNEL(integer_division) {
    u16 dividend = t.a, small = u16(t.b) ? t.b : 3;
    u32 medium = int(t.b) >> (t.c & 31);
    u64 large = i64(t.B) >> (t.c & 63);
    medium = medium ? medium : 5, large = large ? large : 7;
    DIVISION("16", h, dividend, small)
    DIVISION("32", r, t.a, medium)
    DIVISION("64", l, t.A, large)
}

KERNEL(integer_carry) {
    PTX("{ .reg .b32 s; add.cc.u32 s, %1, %2; addc.u32 %0, %3, %4; }", r, "r"(t.a), "r"(t.b), "r"(t.c), "r"(t.d))
    PTX("{ .reg .b32 s; sub.cc.u32 s, %1, %2; subc.u32 %0, %3, %4; }", r, "r"(t.a), "r"(t.b), "r"(t.c), "r"(t.d))
    PTX("{ .reg .b64 s; add.cc.u64 s, %1, %2; addc.cc.u64 s, %3, %4; addc.u64 %0, s, 0; }", l, "l"(t.A), "l"(t.B),
        "l"(t.C), "l"(t.D))
    PTX("{ .reg .b64 s; sub.cc.s64 s, %1, %2; subc.cc.s64 s, %3, %4; subc.s64 %0, s, 0; }", l, "l"(t.A), "l"(t.B),
        "l"(t.C), "l"(t.D))
    PTX("{ .reg .b32 s; mad.lo.cc.u32 s, %1, %2, %3; madc.hi.cc.u32 s, %1, %2, %4; addc.u32 %0, s, 0; }", r, "r"(t.a),
        "r"(t.b), "r"(t.c), "r"(t.d))
    unsigned __int128 product = ((unsigned __int128)t.A << 64 | t.B) * ((unsigned __int128)t.C << 64 | t.D) + t.A;
    t.put(u64(product));
    t.put(u64(product >> 64));
}
